name: onnx-fix
description: Check ONNX models for faults of the export, and annotate the Python lines that they come from.

inputs:
  paths:
    description: Models, or folders to search for *.onnx, one a line.
    default: .
  args:
    description: More flags for `onnx-fix check`, split at spaces.
    default: ""

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        digest=$(find CMakeLists.txt apps cmake docs/rules lib passes runners -type f -print0 |
          sort -z | xargs -0 sha256sum | sha256sum)
        echo "digest=${digest%% *}" >>"$GITHUB_OUTPUT"

    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/onnx-fix
        key: onnx-fix-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}

    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        cmake -S . -B "$RUNNER_TEMP/onnx-fix-build" -DONNX_FIX_SYSTEM_LIBRARIES=OFF
        cmake --build "$RUNNER_TEMP/onnx-fix-build" --config Release --parallel "$(getconf _NPROCESSORS_ONLN)"
        cmake --install "$RUNNER_TEMP/onnx-fix-build" --strip --prefix "$RUNNER_TEMP/onnx-fix"

    # Saved now, since a check that finds a fault fails the job.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/onnx-fix
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - shell: bash
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGS: ${{ inputs.args }}
      run: |
        echo "$RUNNER_TEMP/onnx-fix/bin" >>"$GITHUB_PATH"
        PATH="$RUNNER_TEMP/onnx-fix/bin:$PATH" "$GITHUB_ACTION_PATH/packaging/action-check"
