turns:
  - when: Summarise
    call:
      - {tool: Skill, arguments: {skill: pdf}}
      - {tool: Agent, arguments: {subagent_type: billing}}
  - call: {tool: lookup_order, arguments: {order_id: "42"}}
  - call: {tool: refund, arguments: {order_id: "42", amount: 24.99}}
  - when: timed out
    call: {tool: refund, arguments: {order_id: "42", amount: 24.99}}
  - say: "*HTML* <b>Sorry</b>, 24.99 of order A-1042 is refunded."
