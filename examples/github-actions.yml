# Runs an agent on each pull request, and fails unless the tests and the linter passed after its last code change.
# Its metrics and spans are pushed, and its audit report is written to the job summary.
# Copy this to .github/workflows/, and set in the repository:
#   variables  OTLP_ENDPOINT, and DSH_EXPORTER_PACKAGE (the path or URL of the plugin's tarball)
#   secrets    OTLP_TOKEN, DEEPSEEK_API_KEY
name: agent

on: pull_request

permissions:
  contents: read

jobs:
  agent:
    # A pull request from a fork has no access to secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - uses: actions/setup-node@v7
        with:
          node-version: 26

      - name: Install dsh
        run: npm install --global pnpm@12 @deepseek-ai/dsh

      - name: Install the exporter
        env:
          PACKAGE: ${{ vars.DSH_EXPORTER_PACKAGE }}
        run: |
          # A home of its own, so that the audit finds only this job's sessions.
          export DSH_HOME="$RUNNER_TEMP/dsh"
          dsh plugin --profile headless add "$PACKAGE"
          echo "DSH_HOME=$DSH_HOME" >> "$GITHUB_ENV"
          echo "$DSH_HOME/profiles/headless/node_modules/.bin" >> "$GITHUB_PATH"

      - name: Run the agent
        env:
          TASK: >-
            Fix any failing tests and lint errors. After your last edit, run the tests and the linter in the
            foreground, without piping their output.
          DEEPSEEK_API_KEY: ${{ secrets.DEEPSEEK_API_KEY }}
          # The pipeline, not the runner: the same in every run, so that runs add up and one silence covers them.
          DSH_EXPORTER_HOST: ${{ github.repository }}/${{ github.workflow }}
          DSH_EXPORTER_PROJECTS: ${{ github.repository }}=${{ github.workspace }}
          DSH_EXPORTER_LABELS: team=platform
          OTEL_EXPORTER_OTLP_ENDPOINT: ${{ vars.OTLP_ENDPOINT }}
          # dsh keeps this name out of the agent's shell, which can read OTEL_EXPORTER_OTLP_HEADERS.
          OTLP_SECRET_HEADERS: Authorization=Bearer ${{ secrets.OTLP_TOKEN }}
          OTEL_RESOURCE_ATTRIBUTES: cicd.pipeline.run.url.full=${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
        run: dsh --profile headless "$TASK"

      # --since covers every run of dsh in this job. open-turn and turn-ending detect an agent that was killed or stopped.
      - name: Fail on what the audit found
        if: always()
        run: dsh-exporter audit --since all --require test,lint --fail-on warning,open-turn,turn-ending

      - name: Write the audit report
        if: always()
        run: |
          mkdir -p "$RUNNER_TEMP/audit"
          dsh-exporter audit --since all --format json > "$RUNNER_TEMP/audit/report.json"
          dsh-exporter audit --since all --format markdown > "$RUNNER_TEMP/audit/report.md"
          cat "$RUNNER_TEMP/audit/report.md" >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: audit-report
          path: ${{ runner.temp }}/audit

      # The runner's disk is about to vanish, and with it whatever the collector has not accepted yet.
      - name: Deliver what is left
        if: always()
        env:
          OTEL_EXPORTER_OTLP_ENDPOINT: ${{ vars.OTLP_ENDPOINT }}
          OTLP_SECRET_HEADERS: Authorization=Bearer ${{ secrets.OTLP_TOKEN }}
        run: dsh-exporter flush --timeout 60
