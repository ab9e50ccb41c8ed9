tools:
  - name: stock_level
    description: How many of an item the warehouse holds.
    annotations: {readOnlyHint: true}
    inputSchema: {type: object, properties: {item: {type: string}}, required: [item]}
responses:
  stock_level: {result: {count: 12}}
