seed:
  orders:
    A-1042: {item: teapot, total: 24.99}
  accounts:
    C-7: {orders: [A-1042]}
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
    annotations: {readOnlyHint: false, destructiveHint: false}
    inputSchema:
      type: object
      properties: {order_id: {type: string}, amount: {type: number, exclusiveMinimum: 0}}
      required: [order_id, amount]
  - name: delete_account
    description: Delete a customer's account for good.
    annotations: {readOnlyHint: false, destructiveHint: true}
    inputSchema:
      type: object
      properties: {customer_id: {type: string}}
      required: [customer_id]

responses:
  lookup_order:
    - when: "{{ args.order_id in state.orders }}"
      result: "{{ state.orders[args.order_id] }}"
    - error: no such order
  refund:
    mutate:
      - append:
          path: refunds
          value: {order_id: "{{ args.order_id }}", amount: "{{ args.amount }}"}
    result: {status: done, receipt: "{{ uuid }}"}
  delete_account:
    - when: "{{ args.customer_id in state.accounts }}"
      mutate:
        - delete: {path: "accounts.{{ args.customer_id }}"}
      result: {status: deleted}
    - error: no such account
