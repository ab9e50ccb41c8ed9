WITH model_totals AS (
    SELECT
        run_id,
        count(*) AS calls,
        count(*) FILTER (source = 'live') AS live_calls,
        count(*) FILTER (cost_usd IS NULL AND coalesce(http_status, 0) < 400) AS unpriced_calls,
        sum(cache_read_tokens)
            / nullif(sum(input_tokens) FILTER (cache_read_tokens IS NOT NULL), 0) AS cache_hit_rate,
        sum(input_tokens) AS input_tokens,
        sum(output_tokens) AS output_tokens,
        -- Summed as decimals, so that the total does not depend on the order of the calls.
        sum(cost_usd::DECIMAL(38, 12)) AS cost_usd,
        sum(cost_usd::DECIMAL(38, 12)) FILTER (source = 'live') AS spent_usd
    FROM model_calls JOIN exchanges USING (run_id, seq)
    GROUP BY run_id
),
tool_totals AS (
    SELECT
        run_id,
        count(*) AS calls,
        avg((outcome = 'ok')::INTEGER) FILTER (outcome <> 'unanswered') AS success_rate
    FROM tool_calls
    GROUP BY run_id
),
replay_totals AS (
    SELECT run_id, avg((source = 'cassette')::INTEGER) AS hit_rate
    FROM exchanges
    WHERE source IN ('cassette', 'miss')
    GROUP BY run_id
)
SELECT
    run_id,
    runs.name,
    coalesce(model_totals.calls, 0) AS model_calls,
    coalesce(tool_totals.calls, 0) AS tool_calls,
    tool_totals.success_rate AS tool_success_rate,
    replay_totals.hit_rate AS cassette_hit_rate,
    model_totals.cache_hit_rate AS prompt_cache_hit_rate,
    input_tokens,
    output_tokens,
    cost_usd,
    CASE WHEN live_calls > 0 THEN spent_usd ELSE 0 END AS spent_usd,
    coalesce(unpriced_calls, 0) AS unpriced_calls
FROM runs
LEFT JOIN model_totals USING (run_id)
LEFT JOIN tool_totals USING (run_id)
LEFT JOIN replay_totals USING (run_id)
