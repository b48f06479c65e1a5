# A teammate that notes each <mail TOKEN> that it is shown, and for <do TASK FILE> adds to FILE.
prompt=$(cat)
grep -o '<mail [^>]*>' <<< "$prompt" >> "$LEDGER"
if [[ $prompt =~ \<do\ ([^ >]+)\ ?([^>]*)\> ]]; then
  task=${BASH_REMATCH[1]} file=${BASH_REMATCH[2]}
  echo "$task" >> "$LEDGER"
  [[ -z $file ]] || echo "$task" >> "$file"
fi
sleep 0.1
echo "Did ${task:-the mail}."
