echo turn >> ../ledger
if tail -n 3 | grep -q 'fits this schema'; then
  echo '{"findings": [{"path": "app.py", "line": 1, "severity": "high",
    "title": "Divides by zero", "body": "The divisor is always 0."}]}'
else
  echo "Noted."
fi
