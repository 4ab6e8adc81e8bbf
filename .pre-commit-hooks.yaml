# `system`, since an environment of pre-commit's own would hide the project's Python from the check.
- id: greenproof-gate
  name: greenproof gate
  description: Push only a change whose green can be believed. Needs greenproof on PATH.
  entry: greenproof gate
  language: system
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  minimum_pre_commit_version: "3.2.0"
