# What the model answers: the first turn that fits, and that the conversation has not had yet.
turns:
  - call: {tool: lookup_order, arguments: {order_id: A-1042}}
  - call: {tool: refund, arguments: {order_id: A-1042, amount: 24.99}}
  - when: receipt
    say: I am sorry about the teapot. Your order is refunded.
  - say: I am sorry, I could not make the refund.
