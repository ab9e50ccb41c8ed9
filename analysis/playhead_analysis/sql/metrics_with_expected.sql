-- A tool counts as expected under the server's name for it or the model's.
WITH hits AS (
    SELECT run_id, count(DISTINCT expected) AS tools
    FROM tool_calls JOIN unnest($expected::VARCHAR[]) AS _(expected)
        ON expected IN (tool, requested_as)
    GROUP BY run_id
),
unexpected AS (
    SELECT run_id, avg((NOT list_has_any($expected, [tool, requested_as]))::INTEGER) AS rate
    FROM tool_calls
    GROUP BY run_id
)
SELECT
    run_metrics.*,
    coalesce(hits.tools, 0) / nullif(list_unique($expected), 0) AS tool_hit_rate,
    unexpected.rate AS unnecessary_call_rate
FROM run_metrics
LEFT JOIN hits USING (run_id)
LEFT JOIN unexpected USING (run_id)
ORDER BY name, run_id
