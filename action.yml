name: drover
description: Check a Terraform plan, plan a fleet on its pull request, or apply a saved plan.

inputs:
  command:
    description: check, plan or apply.
    required: true
  fleets:
    description: For plan, the fleet files or folders, one on each line.
    default: drover.yaml
  file:
    description: For check, Terraform's plan as JSON. For plan and apply, the saved plan.
    default: drover.plan
  name:
    description: Tells this step's comment and saved plan from those of other steps, as in prod.
    default: fleet
  args:
    description: Further flags for drover, with spaces between. No shell reads them.
    default: ""
  reviewed:
    description: If true, plan keeps its saved plan as an artifact, and apply takes that of the pull request that was merged.
    default: "false"
  comment:
    description: If true, check and plan keep one comment on the pull request up to date.
    default: "true"
  token:
    description: The token for comments and artifacts.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: source
      name: Identify drover's source
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" identify'
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/drover-bin
        key: drover-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v5
      with:
        go-version: ${{ steps.source.outputs.go }}
        cache: false
    - id: drover
      name: Run drover
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/scripts/action" run
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_FLEETS: ${{ inputs.fleets }}
        INPUT_FILE: ${{ inputs.file }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_REVIEWED: ${{ inputs.reviewed }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_TOKEN: ${{ inputs.token }}
    - if: steps.drover.outputs.artifact != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.drover.outputs.artifact }}
        path: ${{ inputs.file }}
        overwrite: true
        if-no-files-found: error
