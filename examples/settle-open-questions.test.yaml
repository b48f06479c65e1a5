# The user goes through the questions twice, and the second time answers one in their own words.
recipe: settle-open-questions.yaml
inputs: {topic: A rate limiter}
mock:
  sketch:
    reply:
      design: A bucket for each client.
      questions:
        - {text: "Where do the counts live?", options: [memory, Redis]}
        - {text: "What is the limit?", options: []}
  start: {answer: "yes"}
  "interview.question[0].pick": [{answer: memory}, {answer: Redis}]
  "interview.question[1].pick": [{answer: skip}, {answer: other}]
  interview.question.own_words: {answer: 100 a minute}
  interview.keep: [{answer: "no"}, {answer: "yes"}]
  redo: {reply: Buckets in Redis.}
expect:
  tasks: {"interview#1.question[1].own_words": skipped, redo: completed}
  that:
    - output.design == "Buckets in Redis."
    - 'output.answers == [{"pick": "Redis"}, {"pick": "other", "own_words": "100 a minute"}]'
