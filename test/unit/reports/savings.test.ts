import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { savingsReport } from '../../../src/reports/savings/index.ts'
import { writeBuilderLog } from '../traces/session-tree.ts'
import { createHome, createText, RATES, runReport, startSession } from './report-runner.ts'

const FLASH = { provider: 'deepseek-official', model: 'deepseek-flash' }
const WIKI_TOOLS = { read: 3900, mcp__wiki__search: 6100 }

/** Returns a session for each of `dayCount` consecutive days from a Monday, at 2:00 UTC. */
const createDailySessions = (dayCount, definitionTokens, addWork, firstDay = 0) =>
  Array.from({ length: dayCount }, (_, index) => {
    const isoTime = new Date(Date.UTC(2026, 9, 12 + firstDay + index, 2)).toISOString()
    const builder = startSession(`s${firstDay + index}`, definitionTokens, { isoTime })
    addWork(builder.startTurn(createText(1000)), index)
    return builder.endTurn()
  })

const addRequest = (builder, cacheReadTokens, inputTokens, route?) =>
  builder.startStep().reply({ cacheReadTokens, inputTokens, outputTokens: 0 }, '', route)
const addFirstRequest = (builder) => addRequest(builder, 0, 11_000)

const getSavings = (builders, args?, prices?) => runReport(savingsReport, createHome(...builders), args, prices)

test('finds an unused MCP server, and extrapolates to a month', async () => {
  const sessions = createDailySessions(10, WIKI_TOOLS, addFirstRequest)
  const { rows, total, text } = await getSavings(sessions)
  expect(rows).toMatchObject([
    { kind: 'unused_mcp_server', subject: 'wiki', saving: { USD: 0.61 }, monthlySaving: { USD: 1.83 }, tokens: 61_000 },
  ])
  expect(total).toMatchObject({ days: 10, cost: { USD: 1.1 }, monthlySaving: { USD: 1.83 } })
  expect(text).toContain('Disable the unused MCP server wiki: about $1.83 a month')
  expect(rows[0].evidence).toContain('61% of the tool definitions')
  expect(rows[0].change).toContain('serverName: wiki')
  // The 20 days without requests at the end of the range count.
  const month = await getSavings(sessions, '--since 2026-10-12 --until 2026-11-10 --format csv')
  expect(month.text).toMatch(/^unused_mcp_server,wiki,.*,false,0\.61,0\.61\r?$/m)
})

test('does not extrapolate from a few days, and reports a dominant unused server without a price', async () => {
  const sessions = createDailySessions(2, WIKI_TOOLS, addFirstRequest)
  const { rows, total, text } = await getSavings(sessions)
  expect(rows).toMatchObject([{ saving: { USD: 0.122 }, monthlySaving: undefined }])
  expect(total.monthlySaving).toBeUndefined()
  expect(text).toContain('about $0.12 so far')
  expect((await getSavings(sessions, '', { 'deepseek-chat': { currency: 'USD' } })).text).toContain(
    '12.2k unpriced tokens',
  )
})

test.each([
  ['was called once', (s, day) => day === 3 && s.tool('mcp__wiki__search')],
  ['was called from run_code', (s, day) => day === 3 && s.call('run_code').nested('mcp__wiki__search').result()],
  ['serves resources', (s, day) => day === 3 && s.tool('read_mcp_resource', { server: 'wiki' })],
])('is silent about a server that %s', async (_, addCall) => {
  const { rows, text } = await getSavings(
    createDailySessions(10, WIKI_TOOLS, (s, day) => addCall(addFirstRequest(s), day)),
  )
  expect(rows).toEqual([])
  expect(text).toContain('Nothing is worth changing')
})

test('is silent about a server that has been removed, and about one that costs little', async () => {
  const laterSessions = createDailySessions(3, { read: 10_000 }, addFirstRequest, 20)
  expect((await getSavings([...createDailySessions(10, WIKI_TOOLS, addFirstRequest), ...laterSessions])).rows).toEqual(
    [],
  )
  const smallServerTools = { read: 9950, mcp__wiki__search: 50 }
  expect((await getSavings(createDailySessions(21, smallServerTools, addFirstRequest))).rows).toEqual([])
})

test('finds the skills that enough sessions were offered and never loaded', async () => {
  const entries = ['deploy', 'review'].map((name) => ({ name, description: createText(5000) }))
  const addWork = (builder, day) => {
    builder.log('user/message', {
      content: [{ type: 'text', text: createText(10_004) }],
      source: { kind: 'skill-catalog', entries },
    })
    addFirstRequest(builder)
    if (day === 0) builder.injectSkill('review')
  }
  const { rows } = await getSavings(createDailySessions(10, {}, addWork))
  expect(rows).toMatchObject([{ kind: 'unused_skills', saving: { USD: expect.closeTo(0.5) } }])
  expect(rows[0].evidence).toMatch(/: deploy\.$/)
  expect((await getSavings(createDailySessions(9, {}, addWork))).rows).toEqual([])
})

test('counts half of the excess of large results, with one action for each setting', async () => {
  const addWork = (builder, day) => {
    addFirstRequest(builder).tool(day < 4 ? 'read' : 'grep', {}, 'x'.repeat(100_000))
    addRequest(builder, 11_000, 30_000)
  }
  const { rows } = await getSavings(createDailySessions(7, { read: 5000, grep: 5000 }, addWork))
  expect(rows).toMatchObject([
    { subject: 'read', saving: { USD: 0.48 }, change: expect.stringContaining('readMaxBytes: 20000') },
    { subject: 'other', saving: { USD: 0.36 }, change: expect.stringContaining('maxInlineTokens: 5000') },
  ])
})

test("a cache miss excludes the tokens that an unused server's removal saves", async () => {
  const addWork = (builder) => addRequest(addRequest(builder, 1, 10_999).endStep().wait(3_600_000), 1000, 10_000)
  const { rows } = await getSavings(createDailySessions(10, WIKI_TOOLS, addWork))
  // The cached 1,000 tokens are 390 of `read` and 610 of the server, so 4,510 other tokens miss.
  expect(rows).toMatchObject([
    { kind: 'unused_mcp_server', saving: { USD: expect.closeTo(1.165) } },
    { kind: 'cache_misses', subject: 'idle', tokens: 45_100, saving: { USD: 0.4059 }, isUpperBound: true },
  ])
})

test('an earlier compaction is worth its own cost only if many requests follow it', async () => {
  const getRows = async (requestCount) => {
    const addWork = (builder) => {
      builder.log('request/context', { contextWindow: 1_000_000 })
      for (let count = 0; count < requestCount; count++) addRequest(builder, 250_000, 0)
    }
    return (await getSavings(createDailySessions(10, { read: 100 }, addWork))).rows
  }
  // Each request saves $0.20. A compaction costs $0.25 to read, $0.20 to write and $0.45 to cache again.
  expect(await getRows(10)).toMatchObject([
    {
      kind: 'long_contexts',
      saving: { USD: 11 },
      change: expect.stringContaining('model: deepseek-chat, thresholdRatio: 0.2 '),
    },
  ])
  expect(await getRows(4)).toEqual([])
})

test('peak hours save half of the cost that remains after the other actions', async () => {
  const addWork = (builder) => {
    for (let count = 0; count < 4; count++) addRequest(builder, 0, 1_100_000, FLASH)
  }
  const { rows, total } = await getSavings(createDailySessions(5, WIKI_TOOLS, addWork))
  const { unused_mcp_server: server, peak_hours: peak } = Object.fromEntries(
    rows.map((row) => [row.kind, row.saving.USD]),
  )
  expect(server).toBeGreaterThan(3)
  expect(peak).toBeCloseTo((total.cost.USD - server) / 2, 6)
})

test('the savings never exceed the cost, and are ranked by their monthly amount', async () => {
  const request = fc.tuple(fc.nat(400_000), fc.nat(400_000), fc.nat(60_000), fc.boolean())
  const prices = { 'deepseek-chat': { ...RATES, cacheRead: 5 } }
  let rowCount = 0
  const assertBounds = async (requests) => {
    const addWork = (builder) => {
      builder.log('request/context', { contextWindow: 1_000_000 })
      for (const [cacheReadTokens, inputTokens, resultLength, isFlash] of requests) {
        addRequest(builder, cacheReadTokens, inputTokens, isFlash ? FLASH : undefined)
        builder.tool('read', {}, 'x'.repeat(resultLength)).endStep().wait(600_000)
      }
    }
    const { rows, total } = await getSavings(createDailySessions(7, WIKI_TOOLS, addWork), '', prices)
    const amounts = rows.map(({ monthlySaving }) => monthlySaving.USD)
    rowCount += rows.length
    expect(total.saving.USD).toBeLessThanOrEqual(total.cost.USD)
    expect(amounts).toEqual(amounts.toSorted((a, b) => b - a))
  }
  const requests = fc.array(request, { minLength: 5, maxLength: 10 })
  await fc.assert(fc.asyncProperty(requests, assertBounds), { seed: 25, numRuns: 8, endOnFailure: true })
  expect(rowCount).toBeGreaterThan(16)
})

test("a tree's stored savings are not reused for another range, or after another session has used the server", async () => {
  const addWork = (builder) => addFirstRequest(addFirstRequest(builder).endStep().wait(300_000))
  const home = createHome(...createDailySessions(10, WIKI_TOOLS, addWork))
  const countRequests = async (args?) =>
    (await runReport(savingsReport, home, args)).rows.find(({ subject }) => subject === 'wiki')?.requests
  const firstReport = await runReport(savingsReport, home)
  expect(firstReport.rows[0]).toMatchObject({ kind: 'unused_mcp_server', requests: 20, sessions: 10 })
  expect(await runReport(savingsReport, home)).toEqual(firstReport)
  expect(await countRequests('--since 2026-10-12T02:03')).toBe(19)
  expect(await countRequests()).toBe(20)

  const [session] = createDailySessions(1, WIKI_TOOLS, (builder) => addWork(builder).tool('mcp__wiki__search'), 10)
  writeBuilderLog(home, session)
  expect(await countRequests()).toBeUndefined()
})
