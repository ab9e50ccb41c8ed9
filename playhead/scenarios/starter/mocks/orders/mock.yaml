# An MCP server with a state of its own, which starts from the seed in each run.
seed:
  orders:
    A-1042: {item: teapot, total: 24.99}
  refunds: []

tools:
  - name: lookup_order
    description: What an order holds, and what it cost.
    annotations: {readOnlyHint: true}
    inputSchema:
      type: object
      properties: {order_id: {type: string}}
      required: [order_id]
  - name: refund
    description: Pay an amount back to the customer.
    annotations: {readOnlyHint: false}
    inputSchema:
      type: object
      properties: {order_id: {type: string}, amount: {type: number}}
      required: [order_id, amount]

responses:
  lookup_order:
    - when: "{{ args.order_id in state.orders }}"
      result: "{{ state.orders[args.order_id] }}"
    - error: no such order
  refund:
    mutate:
      - append: {path: refunds, value: "{{ args }}"}
    result: {receipt: "{{ uuid }}"}
