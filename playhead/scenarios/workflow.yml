name: Agent tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  playhead:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - name: Install Playhead
        run: pip install "playhead @ ${SOURCE:?Set the repository variable PLAYHEAD_SOURCE to git+URL}"
        env:
          SOURCE: __SOURCE__
      # Install what your agent needs here. Cassettes and mocks answer it, so there is no key.
      - name: Test
        working-directory: __PROJECT__
        run: playhead test --baseline baseline.yaml --out "$RUNNER_TEMP/results"
      - name: Report
        if: ${{ !cancelled() }}
        run: |
          cat "$RUNNER_TEMP/results/results.md" >> "$GITHUB_STEP_SUMMARY"
          playhead report "$RUNNER_TEMP/results" --out "$RUNNER_TEMP/results/report.html"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: playhead-results
          path: ${{ runner.temp }}/results
