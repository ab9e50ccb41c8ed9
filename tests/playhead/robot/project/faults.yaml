faults: [{kind: timeout_after, tool: refund}]
