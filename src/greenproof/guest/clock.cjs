// Letting a second or a day end between two of a test's readings of `Date`. `clock.py` explains it.
"use strict";

const value = process.env.GREENPROOF_CLOCK;
const [unit, after] = value.split("@")[0].split("_");
// Times are in microseconds.
const [SECOND, BRIEF, PLACEBO_LEAD] = [1e6, 50_000, 250_000];
const [LEAST_SKIP, MOST_READINGS, MOST_STACKS] = [37, 50, 200];
// Taken before a test can put fake ones in their place.
const [PlainDate, plainTimeout, elapsed] = [Date, setTimeout, process.hrtime.bigint];
const origin = Date.now() * 1000 - Number(elapsed() / 1000n);
const real = () => origin + Number(elapsed() / 1000n);
let [offset, shown, end, hasWaited, isLooking] = [0, 0, 0, true, false];
let span = { test: null };

// Under Jest and Vitest, only what a test does itself counts.
function testIn(realm) {
  const task = realm.__vitest_worker__?.current;
  const jest = realm[Symbol.for("$$jest-matchers-object")]?.state;
  if (task) return task.type === "test" && task;
  if (jest?.currentTestName) return `${jest.testPath} ${jest.currentTestName}`;
  return !process.env.GREENPROOF_OWNER;
}

function endOf(second) {
  if (unit === "day") return new PlainDate(second * 1000).setHours(24, 0, 0, 0) * 1000;
  return second * SECOND + (unit === "half" ? SECOND / 2 : 0);
}

module.exports = function varyClock(realm, projectLines, visit) {
  const isChosen = (lines) => visit("clock", value, "a reading", lines).isChosen;

  function linesOfReading() {
    const test = testIn(realm);
    if (test && test !== span.test) span = { test, readings: [], left: MOST_READINGS, stacks: MOST_STACKS };
    if (!test || span.left <= 0 || span.stacks-- <= 0) return null;
    isLooking = true;
    try {
      const lines = projectLines();
      return lines.length ? lines : null;
    } finally {
      isLooking = false;
    }
  }

  function steered(now, lines) {
    const { readings } = span;
    span.left--;
    if (!readings.length) {
      end = endOf(Math.floor(now / SECOND) + LEAST_SKIP);
      now = end - MOST_READINGS - (value.endsWith("@") ? PLACEBO_LEAD : 0);
    } else if (!hasWaited && now - shown < BRIEF) now = shown + 1;
    // It fires no later than any timer that the test sets from here on.
    if (hasWaited) plainTimeout(() => (hasWaited = true), 0).unref();
    hasWaited = false;
    const last = readings.at(-1);
    // If the second has ended during a wait, a millisecond still can.
    if (readings.length === Number(after) && last.now >= end) end = last.now - (last.now % 1000) + 1000;
    const isDue = lines && last?.now < end && (readings.length === Number(after) || now >= end);
    if (isDue && isChosen(last.lines) & isChosen(lines)) now = Math.max(now, end + 1);
    if (lines) readings.push({ lines, now });
    return now;
  }

  function survey() {
    const lines = linesOfReading();
    const before = lines && MOST_READINGS - span.left--;
    if (before) visit("clock", value, "a reading", lines, `#${before}`);
  }

  const { now: plainNow } = realm.Date;
  function read() {
    if (!unit && !isLooking) survey();
    if (!unit || isLooking) return plainNow();
    let now = Math.max(real() + offset, shown + 1);
    const lines = linesOfReading();
    if (lines || (span.left > 0 && span.readings.length)) {
      now = steered(now, lines);
      // The time that a stack took is ours, and does not count.
      offset = now - real();
    }
    shown = now;
    return Math.floor(now / 1000);
  }

  realm.Date.now = read;
  realm.Date = realm.Date.prototype.constructor = new Proxy(realm.Date, {
    apply: (Plain) => new Plain(read()).toString(),
    construct: (Plain, args, kind) => Reflect.construct(Plain, args.length ? args : [read()], kind),
  });
};
