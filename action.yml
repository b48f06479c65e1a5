name: teamflow
description: Run a team of coding agents from a recipe, and post its review to the pull request.
branding: {icon: users, color: blue}

inputs:
  recipe:
    description: The recipe's path from `working-directory`, or git+URL@REF#PATH. Default, the review that ships with teamflow.
    default: ""
  inputs:
    description: The recipe's inputs, a line of NAME=VALUE for each.
    default: ""
  working-directory:
    description: Where the recipe runs.
    default: .
  strict:
    description: Whether any gap, such as a file that wasn't reviewed, fails the step. true or false.
    default: "false"
  max-cost:
    description: No new turn starts once the run has cost this many US dollars.
    default: ""
  max-tokens:
    description: No new turn starts once the run has used this many tokens.
    default: ""
  publish:
    description: Whether to post the review, true or false. It needs write access to pull requests.
    default: "true"
  run-folder:
    description: Run nothing, and post this run, which an earlier job made.
    default: ""
  max-comments:
    description: The most inline comments on the whole pull request.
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
  report:
    description: The path of the full report, in Markdown.
    value: ${{ steps.run.outputs.report }}
  status:
    description: passed, failed, incomplete, waiting or cancelled.
    value: ${{ steps.run.outputs.status }}

# Inputs reach the scripts as variables, so none can become shell source. Python is started with
# -I, so it imports nothing from the checkout.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with: {python-version: "3.13", update-environment: false}

    - id: install
      name: Install teamflow
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # This Python finds its libpython only in a hosted runner's own folder, and a container has
        # it elsewhere. `update-environment` would mend that, but replace the job's own Python too.
        if [[ $PYTHON != /opt/hostedtoolcache/* ]]; then
          export LD_LIBRARY_PATH=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        fi
        echo "libraries=${LD_LIBRARY_PATH-}" >>"$GITHUB_OUTPUT"
        "$PYTHON" -I -m venv "$RUNNER_TEMP/teamflow"
        "$RUNNER_TEMP/teamflow/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"

    - id: run
      name: Run the recipe
      if: inputs.run-folder == ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        AUTHOR: ${{ inputs.author }}
        LD_LIBRARY_PATH: ${{ steps.install.outputs.libraries }}
        MAX_COST: ${{ inputs.max-cost }}
        MAX_TOKENS: ${{ inputs.max-tokens }}
        RECIPE: ${{ inputs.recipe }}
        RECIPE_INPUTS: ${{ inputs.inputs }}
        STRICT: ${{ inputs.strict }}
      run: |
        bin=$RUNNER_TEMP/teamflow/bin result=$RUNNER_TEMP/teamflow-result.json code=0
        arguments=(--json --store "${TEAMFLOW_STORE:-$GITHUB_WORKSPACE/.teamflow}")
        report=$(mktemp -d "$RUNNER_TEMP/teamflow-XXXXXX")/report.md
        arguments+=("--report=markdown=$report")
        case $STRICT in
          true | True | TRUE) arguments+=(--strict) ;;
          false | False | FALSE | "") ;;
          *) echo "The input 'strict' must be true or false." >&2; exit 2 ;;
        esac
        [[ -z $MAX_COST ]] || arguments+=("--max-cost=$MAX_COST")
        [[ -z $MAX_TOKENS ]] || arguments+=("--max-tokens=$MAX_TOKENS")
        [[ -z $AUTHOR ]] || export TEAMFLOW_FORGE_AUTHOR=$AUTHOR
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
        echo "report=$report" >>"$GITHUB_OUTPUT"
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
        LD_LIBRARY_PATH: ${{ steps.install.outputs.libraries }}
        MAX_COMMENTS: ${{ inputs.max-comments }}
      run: |
        arguments=(--author "$AUTHOR")
        [[ -z $MAX_COMMENTS ]] || arguments+=("--max-comments=$MAX_COMMENTS")
        "$RUNNER_TEMP/teamflow/bin/teamflow" publish github "${arguments[@]}" -- "$FOLDER"
