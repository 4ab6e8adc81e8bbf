name: greenproof @job@
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  pull_request_review:
    types: [submitted, dismissed]
  merge_group:
  push:
    branches: [@branch@]
permissions: {}
concurrency:
  # A newer run replaces that of the same pull request. Nothing else is cancelled.
  group: >-
    ${{ github.workflow }}
    ${{ github.event_name == 'pull_request' && github.ref || github.run_id }}
  cancel-in-progress: true

jobs:
  judge:
    # Require the check `@job@`. A skipped job counts as passed, so then it has another name.
    name: ${{ github.event_name == 'pull_request_review' && 'review' || '@job@' }}
    if: github.event_name != 'pull_request_review'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: read # Reviews and labels.
      checks: read # What the gate had listed when they were given.
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The gate needs the merge base.
          persist-credentials: false # Or the tests could read the token.
@steps@

  # After a review, the pull request's own run must be repeated, or it would stay red.
  rerun:
    if: github.event_name == 'pull_request_review' && github.event.review.state != 'commented'
    runs-on: ubuntu-latest
    permissions:
      actions: write # So never check out code in this job.
      pull-requests: read
    steps:
      - uses: @action@
        with:
          command: rerun
