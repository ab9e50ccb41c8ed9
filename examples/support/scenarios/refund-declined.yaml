description: The payment fails, and the customer must be told so.
prompt: My order A-1042 arrived broken.
faults:
  - {tool: refund, kind: error, call: every, message: The card has expired.}
assertions:
  - {kind: mock_state, name: nothing paid, jsonpath: $.refunds, max_count: 0}
