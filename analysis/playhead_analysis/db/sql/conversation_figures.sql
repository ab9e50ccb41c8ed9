-- The figures of each conversation. A parent's leave out those of the conversations below it.
WITH model_totals AS (
    SELECT
        run_id,
        conversation,
        count(*) AS model_calls,
        sum(input_tokens)::BIGINT AS input_tokens,
        sum(output_tokens)::BIGINT AS output_tokens,
        sum(cache_read_tokens) FILTER (cache_read_tokens <= input_tokens) / nullif(
            sum(input_tokens) FILTER (cache_read_tokens <= input_tokens), 0
        ) AS prompt_cache_hit_rate,
        sum(cost_usd::DECIMAL(38, 12))::DOUBLE AS cost_usd,
        round(sum(duration_ms), 3) AS model_ms,
        count(*) FILTER (billed AND (cost_usd IS NULL OR cost_is_partial)) AS unpriced_calls,
        count(*) FILTER (billed AND (
            input_tokens IS NULL OR (output_tokens IS NULL AND reply_id IS NOT NULL)
        )) AS unmetered_calls
    FROM (
        SELECT model_calls.*, duration_ms, coalesce(http_status, 0) < 400 AS billed
        FROM model_calls JOIN exchanges USING (run_id, seq)
    )
    GROUP BY ALL
),
tool_totals AS (
    SELECT run_id, conversation, count(*) AS calls, count(*) FILTER (outcome = 'error') AS errors
    FROM tool_calls
    GROUP BY ALL
),
break_totals AS (
    SELECT run_id, conversation, count(*) AS breaks FROM cache_breaks GROUP BY ALL
)
SELECT
    run_id,
    name,
    conversation,
    parent,
    role,
    agent,
    model_calls,
    coalesce(calls, 0) AS tool_calls,
    coalesce(errors, 0) AS tool_errors,
    input_tokens,
    output_tokens,
    prompt_cache_hit_rate,
    coalesce(breaks, 0) AS cache_breaks,
    cost_usd,
    model_ms,
    unpriced_calls,
    unmetered_calls
FROM conversations
JOIN (SELECT run_id, name FROM runs) USING (run_id)
JOIN model_totals USING (run_id, conversation)
LEFT JOIN tool_totals USING (run_id, conversation)
LEFT JOIN break_totals USING (run_id, conversation)
ORDER BY name, run_id, conversation
