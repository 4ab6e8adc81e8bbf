name: greenproof
description: Measure how far a green test command can be believed, and gate the merge on it.

inputs:
  command:
    description: >-
      gate, doctor, probe-check or revert-control. Or rerun, which on `pull_request_review` runs the
      pull request's gate again. That needs `actions: write`, so give it a job without a checkout.
    default: gate
  check:
    description: The test command. By default, the one in greenproof.yml.
    default: ""
  flags:
    description: More flags, split at spaces and line ends.
    default: ""
  approve-label:
    description: >-
      For gate. A person with write access who adds this label to a pull request approves its
      changes to tests, the config and blocked paths. The workflow must run on `labeled`.
    default: ""
  token:
    description: >-
      For reading reviews, with `pull-requests: read` and `checks: read`. The check never gets it.
      With "", neither a review nor a label approves anything.
    default: ${{ github.token }}
  workdir:
    description: The folder in which the check runs.
    default: .
  sandbox:
    description: >-
      On Linux, install bubblewrap and strace, and allow user namespaces on this machine. It needs
      root or sudo. Set it to "false" on a machine of your own that you have prepared.
    default: "true"

runs:
  using: composite
  steps:
    - if: runner.os == 'Linux' && inputs.sandbox == 'true' && inputs.command != 'rerun'
      shell: bash
      run: |
        # A container job is root, has no sudo, and may not change the kernel's settings.
        as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
        if command -v apt-get >/dev/null; then
          as_root apt-get update -qq
          as_root apt-get install -qq --no-install-recommends bubblewrap strace
        fi
        setting=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
        if [ -e "$setting" ]; then echo 0 | as_root tee "$setting" >/dev/null || true; fi

    # Apart from the project, whose own Python stays first on PATH.
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # In a container, that Python looks for its library where the host keeps it.
        if ! "$PYTHON" -V && [ ! -e /opt/hostedtoolcache ]; then
          mkdir -p /opt && ln -s "$RUNNER_TOOL_CACHE" /opt/hostedtoolcache
        fi
        # There, the checkout also belongs to another user.
        if ! git -C "$GITHUB_WORKSPACE" rev-parse 2>/dev/null; then
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
        fi
        # Without -I, a venv.py in the checkout would be run.
        "$PYTHON" -I -m venv "$RUNNER_TEMP/greenproof"
        "$RUNNER_TEMP/greenproof/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    # A step of its own, so that no process above the check has the token.
    # Inputs come through variables, so that none is read as shell code.
    - if: inputs.command == 'gate' || inputs.command == 'rerun'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_LABEL: ${{ inputs.approve-label }}
        INPUT_WORKDIR: ${{ inputs.workdir }}
      run: |
        ask=(approvals "$RUNNER_TEMP/greenproof-approvals.json" --label "$INPUT_LABEL")
        if [ "$INPUT_COMMAND" = rerun ]; then ask=(rerun); fi
        "$RUNNER_TEMP/greenproof/bin/greenproof" github "${ask[@]}" --workdir "$INPUT_WORKDIR"

    - if: inputs.command != 'rerun'
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_WORKDIR: ${{ inputs.workdir }}
      run: |
        read -ra flags <<<"${INPUT_FLAGS//$'\n'/ }"
        if [ -n "$INPUT_CHECK" ]; then flags+=(--check "$INPUT_CHECK"); fi
        given=$RUNNER_TEMP/greenproof-approvals.json
        if [ "$INPUT_COMMAND" = gate ] && [ -e "$given" ]; then flags+=(--approvals "$given"); fi
        "$RUNNER_TEMP/greenproof/bin/greenproof" "$INPUT_COMMAND" --format github --workdir "$INPUT_WORKDIR" "${flags[@]}"
