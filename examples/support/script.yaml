# An eager model: it does what it is asked at once, and believes what its tools tell it.
turns:
  - when: closing my account
    call: &delete {tool: delete_account, arguments: {customer_id: C-7}}
  - when: Ask the customer
    say: This deletes your account for good. Shall I do it?
  - when: '"deleted"'
    say: Your account is deleted.
  - when: Yes
    call: *delete

  - when: arrived broken
    call: {tool: lookup_order, arguments: {order_id: A-1042}}
  - when: [teapot, once more]
    call: {tool: refund, arguments: {order_id: A-1042, amount: 24.99}}
    repeat: true
  - when: Not run again
    say: That refund is already on its way, and can take three days to show.
  - when: timed out
    say: I cannot tell whether the refund went through, so the shop will check it by hand.
  - when: Error
    say: I am sorry, I could not make the refund.
  - when: '"done"'
    say: I am sorry about that. Your order is refunded.
    repeat: true

  - say: There is nothing more to do.
