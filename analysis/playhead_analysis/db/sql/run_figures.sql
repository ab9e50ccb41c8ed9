-- The figures of each group of runs in `members`. Rates and percentiles pool the group's calls.
WITH run_totals AS (
    SELECT grp, count(*) AS runs, sum(duration_ms) AS duration_ms
    FROM runs JOIN members USING (run_id)
    GROUP BY grp
),
model_totals AS (
    SELECT
        grp,
        count(dialect) AS calls,
        -- A trace may count a reply's tokens, and leave out what it said.
        count(*) FILTER (
            (reply_id IS NOT NULL OR (dialect = 'trace' AND output_tokens > 0)) AND NOT failed
        ) AS turns,
        bool_and(dialect = 'trace') AS is_trace,
        bool_or(dialect = 'trace' AND reply_id IS NULL AND output_tokens > 0 AND regexp_matches(
            lower(concat(finish_reason, '/', model)), '^/|^tool|^function|gemini'
        )) AS may_hide_tool_calls,
        count(*) FILTER (source = 'live') AS live_calls,
        count(*) FILTER (billed AND (cost_usd IS NULL OR cost_is_partial)) AS unpriced_calls,
        count(*) FILTER (billed AND (
            input_tokens IS NULL OR (output_tokens IS NULL AND reply_id IS NOT NULL)
        )) AS unmetered_calls,
        -- Some hosts report more cached tokens than input, which gives no share.
        sum(cache_read_tokens) FILTER (cache_read_tokens <= input_tokens) / nullif(
            sum(input_tokens) FILTER (cache_read_tokens <= input_tokens), 0
        ) AS cache_hit_rate,
        sum(input_tokens) AS input_tokens,
        sum(output_tokens) AS output_tokens,
        -- Summed as decimals, so that the total does not depend on the order of the calls.
        sum(cost_usd::DECIMAL(38, 12)) AS cost_usd,
        sum(cost_usd::DECIMAL(38, 12)) FILTER (source = 'live') AS spent_usd,
        sum(prompt_bytes) AS prompt_bytes,
        sum(duration_ms) AS model_ms,
        quantile_cont(duration_ms, [0.5, 0.95]) FILTER (NOT failed) AS latency,
        quantile_cont(first_byte_ms, [0.5, 0.95]) FILTER (NOT failed) AS first_byte
    FROM (
        SELECT *, exchanges.error IS NOT NULL AS failed, coalesce(http_status, 0) < 400 AS billed
        FROM exchanges LEFT JOIN model_calls USING (run_id, seq) JOIN members USING (run_id)
        -- A call in no known dialect is not in `model_calls`, and cost something all the same.
        WHERE decoded IS NOT NULL
    )
    GROUP BY grp
),
tool_totals AS (
    SELECT
        grp,
        count(*) AS calls,
        count(*) FILTER (outcome = 'error') AS errors,
        count(*) FILTER (repeated) AS repeated_calls,
        avg((outcome = 'ok')::INTEGER) FILTER (outcome <> 'unanswered') AS success_rate,
        count(*) FILTER (outcome_basis = 'assumed') AS assumed,
        bool_or(outcome = 'ok' AND outcome_basis IS NULL) AS lacks_basis,
        sum(duration_ms) AS tool_ms
    FROM tool_calls JOIN members USING (run_id)
    GROUP BY grp
),
exchange_totals AS (
    SELECT
        grp,
        avg((source = 'cassette')::INTEGER) FILTER (source IN ('cassette', 'miss')) AS hit_rate,
        count(*) FILTER (NOT decoded) AS undecoded
    FROM exchanges JOIN members USING (run_id)
    GROUP BY grp
),
offers AS (
    SELECT
        grp,
        tool,
        sum(calls) AS calls,
        sum(bytes * prompts) AS sent_bytes,
        sum(bytes * prompts) FILTER (calls = 0) AS unused_bytes
    FROM tools JOIN members USING (run_id)
    WHERE prompts > 0 OR run_id NOT IN (SELECT run_id FROM model_calls)
    GROUP BY grp, server, tool
),
offer_totals AS (
    SELECT
        grp,
        count(*) AS tools,
        list_sort(list(tool) FILTER (calls = 0)) AS unused_tools,
        sum(sent_bytes) AS sent_bytes,
        sum(unused_bytes) AS unused_bytes
    FROM offers
    GROUP BY grp
)
SELECT
    grp,
    run_totals.runs,
    coalesce(model_totals.calls, 0) AS model_calls,
    coalesce(tool_totals.calls, if(may_hide_tool_calls, NULL, 0)) AS tool_calls,
    tool_totals.success_rate AS tool_success_rate,
    exchange_totals.hit_rate AS cassette_hit_rate,
    model_totals.cache_hit_rate AS prompt_cache_hit_rate,
    input_tokens,
    output_tokens,
    cost_usd,
    CASE WHEN live_calls > 0 THEN spent_usd ELSE 0 END AS spent_usd,
    coalesce(unpriced_calls, 0) AS unpriced_calls,
    coalesce(unmetered_calls, 0) AS unmetered_calls,
    coalesce(undecoded, 0) AS undecoded_exchanges,
    coalesce(turns, 0) AS turns,
    coalesce(tool_totals.errors, if(may_hide_tool_calls, NULL, 0)) AS tool_errors,
    coalesce(repeated_calls, if(may_hide_tool_calls, NULL, 0)) AS repeated_calls,
    round(duration_ms, 3) AS duration_ms,
    round(model_ms, 3) AS model_ms,
    round(tool_ms, 3) AS tool_ms,
    round(latency[1], 3) AS latency_p50_ms,
    round(latency[2], 3) AS latency_p95_ms,
    round(first_byte[1], 3) AS first_byte_p50_ms,
    round(first_byte[2], 3) AS first_byte_p95_ms,
    -- A trace that lists no tools does not say that none were offered.
    coalesce(offer_totals.tools, if(is_trace, NULL, 0)) AS offered_tools,
    if(offered_tools IS NULL, NULL, coalesce(unused_tools, [])) AS unused_tools,
    coalesce(sent_bytes, 0 * offered_tools) / nullif(prompt_bytes, 0) AS schema_share,
    coalesce(unused_bytes, 0 * offered_tools) / nullif(prompt_bytes, 0) AS unused_schema_share,
    -- An export of the first release does not say.
    CASE WHEN lacks_basis IS NOT TRUE THEN coalesce(assumed, 0) END AS assumed_successes
FROM run_totals
LEFT JOIN model_totals USING (grp)
LEFT JOIN tool_totals USING (grp)
LEFT JOIN exchange_totals USING (grp)
LEFT JOIN offer_totals USING (grp)
