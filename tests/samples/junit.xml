<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="99" failures="0">
  <testsuite name="shop" tests="5" time="0.25">
    <testcase classname="Basket" name="adds café" time="0.01"/>
    <testcase classname="Basket" name="removes" time="0.02">
      <failure message="expected 1 &lt; 0">at Basket.java:12</failure>
    </testcase>
    <testcase classname="Till" name="opens"><error>no drawer</error></testcase>
    <testcase classname="Till" name="prints"><skipped/></testcase>
    <testcase name="pays"><flakyFailure message="card declined"/></testcase>
  </testsuite>
</testsuites>
