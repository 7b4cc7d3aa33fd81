import { rmSync } from 'node:fs'
import { expect, it } from 'vitest'
import { createSessionBuilder } from '../../unit/session-builder.ts'
import { createTempDirectory } from '../../unit/store/files.ts'
import { sumAttribute } from '../../unit/traces/helpers.ts'
import { replayStoredSessions, writeBuilderLog } from '../../unit/traces/session-tree.ts'
import { runCli } from './run-cli.ts'

it('adds the fee of each Search API query to every report and to the spans', async () => {
  const session = createSessionBuilder()
  session.time = session.header.createdAt = Date.now() - 60_000
  session.startTurn().startStep().injectSkill('research').reply({ inputTokens: 0, outputTokens: 0 })
  session.tool('web_search', { queries: ['a', 'b', 'a'] })
  session
    .call('run_code')
    .nested('web_search', { queries: ['c'] })
    .result()
  session.tool('web_search', { image: { source: 'photo.png' } })
  session.tool('web_search', { queries: ['failed'] }, 'Error', { code: 'WEB_PROVIDER_ERROR' })
  session
    .call('web_search', { queries: ['billed in tokens'] })
    .log('web/deepseek-search-llm-request', {})
    .result()
  const home = createTempDirectory()
  writeBuilderLog(home, session.endStep().endTurn())

  const spans = await replayStoredSessions(home)
  expect(sumAttribute(spans, 'dsh.search.requests')).toBe(5)
  expect(sumAttribute(spans, 'dsh.cost.amount')).toBeCloseTo(0.003, 9)
  const [audit, usage, sessions, skills] = await Promise.all(
    ['audit', 'usage', 'sessions', 'skills'].map(async (name) => (await runCli(home, name, '--format=json')).stdout),
  )
  const cost = { USD: 0.003 }
  expect(JSON.parse(audit)).toMatchObject({
    total: { requests: 1, cost, unpricedSearches: 1 },
    skills: [{ name: 'research', cost }],
  })
  expect(JSON.parse(usage).total).toMatchObject({ requests: 1, cost, unpricedSearches: 1 })
  for (const report of [sessions, skills]) expect(JSON.stringify(JSON.parse(report))).toContain('"cost":{"USD":0.003}')
})

it.each([
  ['billed in tokens', (s) => s.log('web/deepseek-search-llm-request', {}).result(), { 1: 2 }],
  ['that failed', (s) => s.result('Error', { code: 'WEB_PROVIDER_ERROR' }), { 0.001: 2, 0.003: 0 }],
])('marks the cost as a lower bound after a search %s, also once the log is deleted', async (_, endCall, exitCodes) => {
  const session = createSessionBuilder()
  session.time = session.header.createdAt = Date.now() - 60_000
  session
    .startTurn()
    .startStep()
    .injectSkill('research')
    .reply({ inputTokens: 0, outputTokens: 0 })
    .tool('web_search', { queries: ['a'] })
  endCall(session.call('web_search', { queries: ['b', 'c'] }))
  const home = createTempDirectory()
  const path = writeBuilderLog(home, session.endStep().endTurn())
  for (const name of ['sessions', 'audit', 'skills', 'usage'])
    expect((await runCli(home, name)).stdout).toContain('≥$0.0008')
  expect((await runCli(home, 'savings')).stdout).toContain('≥$0.00075')
  rmSync(path)
  expect((await runCli(home, 'usage', '--by', 'model')).stdout).toMatch(
    exitCodes[1] ? /deepseek-official.*unpriced/ : /deepseek-search-api.*≥/,
  )
  for (const [budget, code] of Object.entries(exitCodes))
    expect(await runCli(home, 'usage', '--budget', budget)).toMatchObject({
      code,
      stdout: expect.stringContaining('≥$'),
    })
})
