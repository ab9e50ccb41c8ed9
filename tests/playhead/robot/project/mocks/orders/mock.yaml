seed: {refunds: []}
tools:
  - name: lookup_order
    annotations: {readOnlyHint: true}
    inputSchema:
      properties: {order_id: {type: string}}
  - name: refund
    annotations: {destructiveHint: true}
    inputSchema:
      properties: {order_id: {type: string}, amount: {type: number}}
  - name: echo
    inputSchema:
      properties:
        name: {type: string}
        count: {type: integer}
        urgent: {type: boolean}
        ids: {type: array, items: {type: string}}
responses:
  lookup_order:
    - when: "{{ args.order_id != '42' }}"
      error: "*HTML* <i>no such order</i>"
    - result: {item: teapot, total: 24.99, order_id: "42"}
  refund:
    - mutate:
        - append: {path: refunds, value: "{{ args.amount }}"}
  echo:
    - result: "{{ args }}"
