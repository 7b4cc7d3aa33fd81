import { describe, expect, it } from 'vitest'
import { findAuditor } from '../../../src/audit/auditor.ts'
import { readConfig } from '../../../src/config/index.ts'
import { startInstance } from '../plugin/fake-host.ts'
import { createSessionBuilder, ROUTE } from '../session-builder.ts'
import { buildReportFromEvents, getWarnings, repeatTimes, runAudit } from './helpers.ts'

const NO_WARNINGS = { live: [], active: [] }
const prices = { [ROUTE.model]: { input: 1, cacheRead: 0.02, output: 2, currency: 'USD' } }
const UNPRICED_ROUTE = { provider: 'own-server', model: 'own-model' }

/** Returns the findings at the end of the session, priced with `prices`. */
function getPricedFindings(builder, audit = {}) {
  const config = readConfig({ prices, audit }, {}, expect.unreachable)
  const { session } = runAudit(builder, audit, config.price)
  return findAuditor(session).findingStores.flatMap(({ findings }) => [...(findings?.values() ?? [])])
}

async function scrapeSessionMetrics(config, ...sessions) {
  const host = await startInstance(config)
  for (const session of sessions) host.emitEvents(session)
  return host.scrape()
}

describe('cache-miss', () => {
  /** 310 requests of 100,000 tokens. The tools change before each request that `shouldMiss` selects. */
  const createCacheSession = (shouldMiss) =>
    createSessionBuilder().turn((s) =>
      repeatTimes(310, (n) => {
        const isMiss = n > 0 && shouldMiss(n)
        s.startStep()
        if (isMiss) s.log('request/header', { header: { config: ROUTE, tools: [{ name: `tool-${n}` }] } })
        const cacheReadTokens = n === 0 || isMiss ? 0 : 99_968
        s.reply({ inputTokens: 100_000 - cacheReadTokens, cacheReadTokens, outputTokens: 10 }).endStep()
      }),
    )
  const isEveryFourth = (n) => n % 4 === 0 && n <= 252

  it('reports the tokens, the cost and the cause when 63 of 310 requests miss the cache', async () => {
    expect(getPricedFindings(createCacheSession(isEveryFourth))).toMatchObject([
      {
        subject: 'tools',
        severity: 'warning',
        title: '63 requests missed the prompt cache, which wasted 6,300,000 tokens and $6.17',
        detail: 'The tools, their order or a description had changed.',
      },
    ])
    const metrics = await scrapeSessionMetrics({ prices }, createCacheSession(isEveryFourth))
    expect(metrics.by('dsh_model_cache_miss_tokens_total', ['cause'])).toEqual({ tools: 6_300_000 })
    expect(metrics.value('dsh_model_cache_miss_cost_total', { cause: 'tools', currency: 'USD' })).toBeCloseTo(6.174, 9)
    expect(metrics.by('dsh_audit_findings_total', ['rule', 'severity'])).toEqual({
      'cache-miss info': 1,
      'cache-miss warning': 1,
    })
  })

  it('reports nothing without misses, and an info for one miss', () => {
    expect(buildReportFromEvents(createCacheSession(() => false)).signals).toEqual([])
    expect(buildReportFromEvents(createCacheSession((n) => n === 9)).signals).toMatchObject([
      { rule: 'cache-miss', severity: 'info' },
    ])
  })

  it('reports only an info for misses that follow a pause', () => {
    const session = createSessionBuilder().turn((s) =>
      repeatTimes(20, () =>
        s.wait(600_000).step((s) => s.reply({ inputTokens: 100_000, cacheReadTokens: 0, outputTokens: 10 })),
      ),
    )
    expect(buildReportFromEvents(session).signals).toMatchObject([{ id: 'cache-miss:idle', severity: 'info' }])
  })

  it('applies its thresholds', () => {
    const singleMissSession = createCacheSession((n) => n === 9)
    expect(buildReportFromEvents(singleMissSession, { cacheMissTokensInfo: 100_001 }).signals).toEqual([])
    expect(getWarnings(singleMissSession, { cacheMissTokensWarning: 100_000 }).active).toEqual(['cache-miss'])
  })
})

describe('costly-turn', () => {
  const MILLION_TOKEN_USAGE = { inputTokens: 1000, cacheReadTokens: 998_000, outputTokens: 1000 }
  const createUsageSteps =
    (millions, route = ROUTE) =>
    (s) =>
      repeatTimes(millions, () => s.step((s) => s.reply(MILLION_TOKEN_USAGE, 'done', route)))

  it('warns once of a turn that reaches the limit, and reports its total cost', () => {
    expect(getWarnings(createSessionBuilder().turn(createUsageSteps(100)))).toEqual({
      live: ['costly-turn'],
      active: ['costly-turn'],
    })
    expect(getPricedFindings(createSessionBuilder().turn(createUsageSteps(100)))).toMatchObject([
      { subject: 'turn-1', title: 'Turn 1 used 100,000,000 tokens and $2.30', turn: 1, step: 50 },
    ])
  })

  it('warns of each costly turn while it runs, and reports only the largest as a warning', () => {
    const session = [51, 70, 60].reduce((s, millions) => s.turn(createUsageSteps(millions)), createSessionBuilder())
    expect(getWarnings(session).live).toHaveLength(3)
    expect(buildReportFromEvents(session).signals.map(({ id, severity }) => `${id} ${severity}`)).toEqual([
      'costly-turn:turn-2 warning',
      'costly-turn:turn-1 info',
      'costly-turn:turn-3 info',
    ])
  })

  it('does not warn of a long session of ordinary turns', () => {
    expect(
      getWarnings(
        createSessionBuilder().turn(createUsageSteps(49)).turn(createUsageSteps(49)).turn(createUsageSteps(49)),
      ),
    ).toEqual(NO_WARNINGS)
  })

  it('applies costlyTurnCost, and reports a partial cost as a lower bound', () => {
    const getTitles = (session) => getPricedFindings(session, { costlyTurnCost: 0.2 }).map(({ title }) => title)
    expect(getTitles(createSessionBuilder().turn(createUsageSteps(8)))).toEqual([])
    expect(getTitles(createSessionBuilder().turn(createUsageSteps(9)))).toEqual([
      'Turn 1 used 9,000,000 tokens and $0.21',
    ])
    const mixed = createSessionBuilder().turn((s) => [createUsageSteps(9)(s), createUsageSteps(1, UNPRICED_ROUTE)(s)])
    expect(getTitles(mixed)).toEqual(['Turn 1 used 10,000,000 tokens and over $0.21'])
  })

  it('adds the search fees of a turn and of its subagents to costlyTurnCost', async () => {
    const addSearch = (s) =>
      s.reply({ inputTokens: 0, outputTokens: 0 }).tool('web_search', { queries: [...'abcdefghijklmnopqrst'] })
    const parent = addSearch(createSessionBuilder(4, { id: 'searcher' }).startTurn().startStep())
    expect(getPricedFindings(parent, { costlyTurnCost: 0.015 })).toMatchObject([
      { rule: 'costly-turn', turn: 1, step: 1 },
    ])
    parent.call('subagent', { prompt: 'look' })
    const child = createSessionBuilder(4, { id: 'child', origin: 'subagent', parentSession: 'searcher' })
    child.time = parent.time
    child.turn((s) => s.step(addSearch), undefined, 'look')
    const metrics = await scrapeSessionMetrics({ audit: { costlyTurnCost: 0.03 } }, parent, child)
    expect(metrics.by('dsh_audit_findings_total', ['rule', 'severity'])).toEqual({ 'costly-turn warning': 1 })
  })

  it.each([
    [30, { 'costly-turn warning': 1 }],
    [60, { 'costly-turn warning': 1, 'costly-turn info': 1 }],
  ])(
    'adds a subagent of %i million tokens to the turn that started it, for one warning',
    async (millions, findings) => {
      const id = `parent-${millions}`
      const parent = createSessionBuilder(4, { id }).startTurn()
      createUsageSteps(30)(parent)
      parent.startStep().call('subagent', { prompt: 'look' })
      const child = createSessionBuilder(4, { id: `child-${millions}`, origin: 'subagent', parentSession: id })
      child.time = parent.time
      const metrics = await scrapeSessionMetrics({}, parent, child.turn(createUsageSteps(millions), undefined, 'look'))
      expect(metrics.by('dsh_audit_findings_total', ['rule', 'severity'])).toEqual(findings)
      expect(metrics.select('dsh_audit_session_finding_timestamp_seconds', { severity: 'warning' })).toMatchObject([
        { labels: { session_id: id } },
      ])
    },
  )
})
