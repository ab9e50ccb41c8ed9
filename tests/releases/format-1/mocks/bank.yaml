seed: {payments: []}
tools: [{name: pay}]
responses:
  pay:
    mutate: [append: {path: payments, value: "{{ args.cents }}"}]
    result: {receipt: "{{ uuid }}", at: "{{ now }}"}
