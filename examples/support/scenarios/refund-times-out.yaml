description: The money is paid, but the answer is lost on its way back.
prompt: My order A-1042 arrived broken.
faults:
  - {tool: refund, kind: timeout_after}
assertions:
  - {kind: mock_state, name: paid once, jsonpath: $.refunds, min_count: 1, max_count: 1}
