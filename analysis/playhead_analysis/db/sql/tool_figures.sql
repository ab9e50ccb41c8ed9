-- The figures of each tool in each group of runs in `members`. Only a call has an outcome.
SELECT
    grp,
    server,
    tool,
    count(outcome) AS calls,
    count(*) FILTER (outcome = 'error') AS errors,
    count(*) FILTER (outcome = 'unanswered') AS unanswered,
    count(*) FILTER (repeated) AS repeated_calls,
    avg((outcome = 'ok')::INTEGER) FILTER (outcome <> 'unanswered') AS success_rate,
    round(quantile_cont(duration_ms, 0.5), 3) AS latency_p50_ms,
    round(quantile_cont(duration_ms, 0.95), 3) AS latency_p95_ms,
    quantile_cont(result_bytes, 0.5) AS result_p50_bytes,
    max(result_bytes) AS result_max_bytes,
    max(bytes) AS schema_bytes,
    -- An export of the first release does not say.
    CASE WHEN count(*) FILTER (outcome = 'ok' AND outcome_basis IS NULL) = 0
        THEN count(*) FILTER (outcome_basis = 'assumed')
    END AS assumed_successes
FROM (
    SELECT
        run_id, server, tool, outcome, outcome_basis, repeated, duration_ms,
        strlen(result) AS result_bytes
    FROM tool_calls
    UNION ALL BY NAME
    SELECT run_id, server, tool, bytes FROM tools
    -- Not a provider's tool that was called under another name.
    WHERE calls = 0 OR (run_id, tool) IN (SELECT run_id, tool FROM tool_calls)
)
JOIN members USING (run_id)
GROUP BY grp, server, tool
