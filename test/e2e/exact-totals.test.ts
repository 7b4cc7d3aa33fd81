// The mock model's own totals are the oracle for a seeded mix of turns on a real dsh.
import { globSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { startCollector } from '../support/collector.ts'
import { createDsh } from '../support/dsh.ts'
import { DSH_VERSION, IS_CODE_MODE_DEFAULT } from '../support/dsh-version.ts'
import { createBashCall, createSubagentCall, createToolCall, createWebSearchCall } from '../support/model.ts'
import { startPrometheus } from '../support/prometheus.ts'
import { describeFromDsh } from '../support/require-dsh.ts'
import { sortBySpanId, sumAttribute } from '../unit/traces/helpers.ts'

const SEED = 22
const TURNS_PER_SESSION = 11
const PURPOSES = ['turn', 'session-title', 'compaction', 'auto-review']

const toComparableTotals = ({ requests, input, cacheRead, output }) => ({
  requests,
  promptTokens: input + cacheRead,
  cacheRead,
  output,
})

const sumSpans = (spans) => ({
  requests: spans.length,
  promptTokens: sumAttribute(spans, 'gen_ai.usage.input_tokens'),
  cacheRead: sumAttribute(spans, 'gen_ai.usage.cache_read.input_tokens'),
  output: sumAttribute(spans, 'gen_ai.usage.output_tokens'),
})

const getRequestSpans = (spans) => spans.filter(({ attributes }) => attributes['gen_ai.operation.name'] === 'chat')

async function readUsageTotals(dsh, profile) {
  const { total } = JSON.parse((await dsh.runCli(['usage', '--since', '2d', '--format', 'json'], profile)).stdout)
  const { requests, inputTokens: input, cacheReadTokens: cacheRead, outputTokens: output } = total
  return { total, totals: toComparableTotals({ requests, input, cacheRead, output }) }
}

/** dsh 0.4.0 expects JSON text. Later releases expect a `verdict` call for the last pending call. */
function createReviewReply({ body, toolNames }) {
  if (!toolNames.includes('verdict')) return { text: '{"risk":"low","decision":"allow"}' }
  const index = Number([...JSON.stringify(body.messages).matchAll(/<tool-call [^>]*index=\W+(\d+)/g)].at(-1)?.[1])
  const verdicts = [{ index, risk: 'low', userApproval: 'direct', outcome: 'allow' }]
  return { calls: [createToolCall('verdict', { verdicts })] }
}

describeFromDsh('0.4', 'a seeded run of mixed turns', () => {
  test('has the totals that the model served in Prometheus, in the spans and in usage', {
    timeout: 300_000,
  }, async () => {
    const collector = await startCollector()
    const dsh = await createDsh({
      titles: true,
      config: { otlp: { tracesEndpoint: `${collector.url}/v1/traces` } },
      patch: [{ insert: [{ id: 'auto-review', name: '@deepseek-ai/dsh-experimental-auto-review' }] }],
    })
    const { model } = dsh
    const usageArbitrary = fc.record({
      input: fc.integer({ min: 50, max: 3000 }),
      cacheRead: fc.integer({ min: 0, max: 3000 }),
      output: fc.integer({ min: 1, max: 500 }),
    })
    const usages = await fc.sample(fc.noBias(usageArbitrary), { seed: SEED, numRuns: 500 })
    const createReply = (reply = {}) => ({ text: 'Done.', ...reply, usage: usages.pop() })
    const createCallReply = (...calls) => createReply({ text: undefined, calls })
    const addScript = (...replies) => {
      const prompt = `task ${Object.keys(model.scripts).length}.`
      model.scripts[prompt] = replies
      return prompt
    }
    const runTurn = (session, ...replies) => session.run(addScript(...replies, createReply()))
    const compactAfterTurn = async (session, reply) => {
      await runTurn(session, createReply({ text: 'A long answer. '.repeat(400) }))
      model.auxiliaryReplies.compaction.push(reply)
      await session.command('/compact')
    }
    for (let index = 0; index < 60; index++) {
      const usage = usages.pop()
      model.auxiliaryReplies['auto-review'].push((request) => ({ ...createReviewReply(request), usage }))
    }

    const turnKinds = {
      reply: (session) => runTurn(session),
      toolCall: (session) => runTurn(session, createCallReply(createBashCall('true'))),
      retry: (session) => runTurn(session, { status: 500 }),
      failure: (session) => runTurn(session, { status: 400 }),
      truncatedReply: (session) => runTurn(session, createReply({ finishReason: 'length' })),
      subagent: (session) => runTurn(session, createCallReply(createSubagentCall(addScript(createReply())))),
      backgroundSubagent: (session) =>
        runTurn(session, createCallReply(createSubagentCall(addScript(createReply()), { run_in_background: true }))),
      async team(session) {
        await web.rpc('agentTeams/setEnabled', { agentId: session.id, enabled: true })
        await runTurn(
          session,
          createCallReply(createToolCall('team_task_create', { subject: 'Review', description: 'Review the change.' })),
          createCallReply(createSubagentCall(addScript(createReply()), { name: 'reviewer' })),
          createCallReply(createToolCall('send_message', { agent: 'reviewer', message: addScript(createReply()) })),
        )
      },
      compaction: (session) => compactAfterTurn(session, createReply({ text: 'Summary.' })),
      failedCompaction: (session) => compactAfterTurn(session, createReply({ finishReason: 'length' })),
      // The request succeeds, but dsh rejects a summary that is longer than the history, and does not log it.
      rejectedSummary: (session) => compactAfterTurn(session, createReply({ text: 'Too long. '.repeat(20_000) })),
    }
    const kindNames = Object.keys(turnKinds)
    const orders = await fc.sample(fc.shuffledSubarray(kindNames, { minLength: TURNS_PER_SESSION }), {
      seed: SEED,
      numRuns: 3,
    })

    const web = await dsh.web()
    const sessions = []
    for (const [index, order] of orders.entries()) {
      const session = await web.createSession()
      sessions.push(session)
      if (index === 0) await web.rpc('permissionPresets/set', { request: { sessionId: session.id, preset: 'auto' } })
      model.auxiliaryReplies['session-title'].push(createReply({ text: 'A title', delayMs: index * 400 }))
      for (const kind of order) await turnKinds[kind](session)
    }
    // A background subagent can still start a turn in its parent.
    for (let requestCount = 0; requestCount < model.requests.length; await sleep(1000)) {
      requestCount = model.requests.length
      for (const session of sessions) await session.waitIdle()
    }

    const prometheus = await startPrometheus({ targets: [web.metricsUrl] })
    await prometheus.waitForScrape()
    const queryTotals = async (purpose) => {
      const querySum = (name) =>
        prometheus.value(`sum(gen_ai_client_inference_${name}{purpose="${purpose === 'turn' ? '' : purpose}"})`)
      return {
        requests: await querySum('duration_seconds_count'),
        promptTokens: await querySum('usage_input_tokens_total'),
        cacheRead: await querySum('usage_cache_read_input_tokens_total'),
        output: await querySum('usage_output_tokens_total'),
      }
    }
    const getExpectedTotals = (purpose) => toComparableTotals(model.getTotals({ purpose }))
    for (const purpose of PURPOSES) {
      expect(getExpectedTotals(purpose).requests, purpose).toBeGreaterThanOrEqual(3)
      expect(await queryTotals(purpose), purpose).toEqual(getExpectedTotals(purpose))
    }
    const metrics = await web.scrape()
    expect(metrics.sum('gen_ai_invoke_agent_duration_seconds_count')).toBeGreaterThanOrEqual(33)
    expect(metrics.sum('dsh_tool_calls_total', { gen_ai_tool_name: 'send_message', error_type: '' })).toBe(3)
    const calls = metrics.by('dsh_tool_calls_total', ['gen_ai_tool_name'])
    expect(calls).toEqual({
      bash: 3,
      subagent: 9,
      team_task_create: 3,
      send_message: 3,
      ...(IS_CODE_MODE_DEFAULT && { run_code: 18 }),
    })
    expect((await web.stop()).stderr).not.toContain('dsh-exporter:')

    const liveSpans = collector.spans()
    for (const purpose of PURPOSES) {
      const spans = getRequestSpans(liveSpans).filter(
        ({ attributes }) => (attributes['dsh.request.purpose'] ?? 'turn') === purpose,
      )
      expect(sumSpans(spans), purpose).toEqual(getExpectedTotals(purpose))
    }
    const { total, totals } = await readUsageTotals(dsh, 'web')
    expect(totals).toEqual(toComparableTotals(model.getTotals()))
    expect(total.cost.USD).toBeCloseTo(metrics.sum('dsh_model_cost_total'), 6)

    expect((await dsh.runCli(['backfill'], 'web')).stdout).toContain(`Skipped ${liveSpans.length} spans pushed live`)
    expect(collector.spans()).toHaveLength(liveSpans.length)
    await dsh.runCli(['backfill', '--resend'], 'web')
    const describeSpans = (spans) =>
      sortBySpanId(getRequestSpans(spans)).map(({ traceId, spanId, parentSpanId, attributes }) => ({
        ids: [traceId, spanId, parentSpanId],
        attributes,
      }))
    expect(describeSpans(collector.spans().slice(liveSpans.length))).toEqual(describeSpans(liveSpans))
  })
})

describeFromDsh('0.4', 'search fees', () => {
  test("apply only at the Search API's own address", async () => {
    const dsh = await createDsh({
      scripts: { search: [{ calls: [createWebSearchCall('first', 'second')] }] },
      patch: [{ id: 'web', config: { searchProvider: 'deepseek-search-api' } }],
    })
    const runSearch = async (env?) => {
      expect(await dsh.headless('search', env)).toMatchObject({ code: 0 })
      const { rows } = JSON.parse((await dsh.runCli(['usage', '--by', 'model', '--format', 'json'])).stdout)
      return rows.find(({ model }) => model === 'deepseek-search-api')?.cost
    }
    expect(await runSearch({ DSH_EXPORTER_VENDOR_PROXIES: undefined })).toEqual({})
    expect(await runSearch()).toEqual({ USD: 0.0015 })
    expect(dsh.model.getTotals({ purpose: 'web-search' }).requests).toBe(4)
  })
})

test('a job with no endpoint annotates its title and its local model, without content', async () => {
  const dsh = await createDsh({
    titles: true,
    env: { DSH_EXPORTER_VENDOR_PROXIES: undefined },
    files: { '.git/HEAD': 'ref: refs/heads/fix/build\n' },
    scripts: { 'secret task': [{ text: 'secret reply', delayMs: 500 }] },
  })
  expect(await dsh.headless('secret task')).toMatchObject({ code: 0, stderr: expect.not.stringContaining('exporter') })

  const { total, totals } = await readUsageTotals(dsh, 'headless')
  expect(totals).toEqual({ ...toComparableTotals(dsh.model.getTotals()), requests: 2 })
  expect(total).toMatchObject({ unpricedTokens: 220, cost: {} })
  const [path, ...otherPaths] = globSync(join(dsh.home, 'dsh-exporter/annotations/v1/*/*.jsonl'))
  expect(otherPaths).toEqual([])
  expect(statSync(path).mode & 0o777).toBe(0o600)
  const text = readFileSync(path, 'utf8')
  expect(text).toContain(
    `"dshVersion":"${DSH_VERSION}","observesRequests":true,"exports":[],"repository":"workspace","branch":"fix/build"`,
  )
  expect(text).not.toMatch(/secret|Scripted|127\.0|\/tmp/)
})
