-- A tool counts as expected under the server's name for it or the model's.
WITH each_run AS (
    SELECT
        run_id,
        count(*) AS calls,
        count(*) FILTER (NOT list_has_any($expected, [tool, requested_as])) AS unnecessary,
        len(list_intersect($expected, flatten(list([tool, requested_as])))) AS hits
    FROM tool_calls
    GROUP BY run_id
)
SELECT
    grp,
    avg(coalesce(hits, 0)) / nullif(list_unique($expected), 0) AS tool_hit_rate,
    sum(unnecessary) / sum(calls) AS unnecessary_call_rate
FROM members LEFT JOIN each_run USING (run_id)
GROUP BY grp
