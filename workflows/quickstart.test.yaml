recipe: quickstart.yaml
inputs: {verify: true}
mock:
  security:
    reply:
      findings:
        - {path: app.py, line: 3, severity: high, title: SQL injection, body: The name is not escaped.}
  bugs:
    reply:
      findings:
        - {path: app.py, line: 9, severity: low, title: Unused import, body: Remove it.}
  verify:
    reply:
      verdicts:
        - {id: F1, confirmed: true, reason: The name comes from the request.}
        - {id: F2, confirmed: false, reason: The import registers a plug-in.}
expect:
  that:
    - tasks.verdict.output | map(attribute="title") | list == ["SQL injection"]
