name: teamflow
description: Run a team of coding agents from a recipe, and post its review to the pull request.
branding: {icon: users, color: blue}

inputs:
  recipe:
    description: The recipe's path, from `working-directory`. Default, the review that ships with teamflow.
    default: ""
  inputs:
    description: The recipe's inputs, a line of NAME=VALUE for each.
    default: ""
  working-directory:
    description: Where the recipe runs.
    default: .
  publish:
    description: Whether to post the review, true or false. It needs write access to pull requests.
    default: "true"
  run-folder:
    description: Run nothing, and post this run, which an earlier job made.
    default: ""
  github-token:
    description: The token that posts. Only the posting step is given it.
    default: ${{ github.token }}
  author:
    description: Who that token posts as. Needed only with a GitHub App's token, as NAME[bot].
    default: ""

outputs:
  run-folder:
    description: The run's folder.
    value: ${{ steps.run.outputs.folder }}
  status:
    description: passed, failed, incomplete, waiting or cancelled.
    value: ${{ steps.run.outputs.status }}

# Inputs reach the scripts as variables, so none can become shell source. Python is started with
# -I, so it imports nothing from the checkout.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with: {python-version: "3.13", update-environment: false}

    - id: install
      name: Install teamflow
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/teamflow"
        "$RUNNER_TEMP/teamflow/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"

    - id: run
      name: Run the recipe
      if: inputs.run-folder == ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        RECIPE: ${{ inputs.recipe }}
        RECIPE_INPUTS: ${{ inputs.inputs }}
      run: |
        bin=$RUNNER_TEMP/teamflow/bin result=$RUNNER_TEMP/teamflow-result.json code=0
        arguments=(--json --store "${TEAMFLOW_STORE:-$GITHUB_WORKSPACE/.teamflow}")
        while read -r line; do
          [[ -z $line ]] || arguments+=("--input=$line")
        done <<<"${RECIPE_INPUTS//$'\r'/}"
        "$bin/teamflow" run "${arguments[@]}" -- "${RECIPE:-$GITHUB_ACTION_PATH/workflows/review.yaml}" \
          >"$result" || code=$?
        [[ -s $result ]] || exit "$code"
        "$bin/python" -I -c '
        import json, sys
        result = json.load(sys.stdin)
        print("folder=" + result["dir"], "status=" + result["status"], sep="\n")
        ' <"$result" >>"$GITHUB_OUTPUT"
        exit "$code"

    - id: publish
      name: Post the review
      # A run that failed its verdict, or is incomplete, is posted too.
      if: ${{ !cancelled() && inputs.publish != 'false' && (inputs.run-folder || steps.run.outputs.folder) }}
      shell: bash
      env:
        AUTHOR: ${{ inputs.author }}
        FOLDER: ${{ inputs.run-folder || steps.run.outputs.folder }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        "$RUNNER_TEMP/teamflow/bin/teamflow" publish github --author "$AUTHOR" -- "$FOLDER"
