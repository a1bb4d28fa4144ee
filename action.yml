name: Midturn conformance
description: Certify a host against the Midturn specification.
branding:
  icon: check-circle
  color: green

inputs:
  command:
    description: A shell command that starts the host. It runs in the workspace, with the MIDTURN_ variables set.
    required: true
  arguments:
    description: Additional arguments for `midturn certify`, one per line, such as `--protocol=grpc`.
    default: ""
  reports:
    description: The output directory for result.json, junit.xml, report.html and badge.svg.
    default: midturn-reports

outputs:
  levels:
    description: The certified levels, separated by spaces.
    value: ${{ steps.certify.outputs.levels }}

runs:
  using: composite
  steps:
    - name: Build the suite
      shell: bash
      working-directory: ${{ github.action_path }}
      run: npm run ready

    # Inputs are passed as environment variables to prevent script injection.
    - id: certify
      name: Certify the host
      shell: bash
      env:
        HOST_COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}
        REPORTS: ${{ inputs.reports }}
      run: |
        arguments=()
        while IFS= read -r line; do
          if [ -n "$line" ]; then arguments+=("$line"); fi
        done <<< "$ARGUMENTS"
        status=0
        node "$GITHUB_ACTION_PATH/packages/cli/bin/midturn.js" certify "${arguments[@]}" \
          --json "$REPORTS/result.json" --junit "$REPORTS/junit.xml" \
          --html "$REPORTS/report.html" --badge "$REPORTS/badge.svg" \
          -- bash -c "$HOST_COMMAND" || status=$?
        if [ -f "$REPORTS/result.json" ]; then
          node -p '
            const { levels } = JSON.parse(require("node:fs").readFileSync(0));
            "levels=" + levels.filter(({ status }) => status === "certified").map(({ level }) => level).join(" ")
          ' < "$REPORTS/result.json" >> "$GITHUB_OUTPUT"
        fi
        exit "$status"
