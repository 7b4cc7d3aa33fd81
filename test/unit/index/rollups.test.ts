import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { readConfig } from '../../../src/config/index.ts'
import { selectRollup } from '../../../src/index/rollup.ts'
import { RollupGroup } from '../../../src/index/rollup-group.ts'
import { requestsRollup, toolCallsRollup } from '../../../src/index/rollups.ts'
import { withSessionIndex } from '../../../src/index/session-index.ts'
import { IN_RANGE } from '../../../src/index/sql.ts'
import { ALL_TIME, HOUR_MS } from '../../../src/util/calendar.ts'
import { createHome, RATES, startSession } from '../reports/report-runner.ts'

const START_TIME = Date.parse('2026-10-14T17:00Z')
const config = readConfig({ prices: { 'deepseek-chat': RATES } }, {}, expect.fail)

function createHourLongSession() {
  const builder = startSession('a').startTurn('go')
  for (let step = 0; step < 30; step++) {
    builder.startStep().reply({ inputTokens: step, outputTokens: 1, cacheReadTokens: step % 3 ? 5 : undefined })
    builder
      .call(step % 2 ? 'read' : 'grep', {})
      .wait(step * 8000)
      .result('文件')
      .endStep()
  }
  return builder.endTurn()
}

test('a group merges rows only if their keys and NULL values match, and the sums stay exact', () => {
  const rows = []
  const group = new RollupGroup(rows)
  for (const [key, ...addends] of [
    ['', 1, null],
    [null, 1, null],
    ['', 2, 0],
    ['', 4, null],
    ['', Number.MAX_SAFE_INTEGER, null],
  ])
    group.getSubgroup(key).addValues(addends)
  expect(rows).toEqual([
    ['', 5, null],
    [null, 1, null],
    ['', 2, 0],
    ['', Number.MAX_SAFE_INTEGER, null],
  ])
})

test('a rollup has the sums, times and lists of the packed rows in any range', async () => {
  const time = fc.integer({ min: START_TIME, max: START_TIME + HOUR_MS })
  const sortDurations = (rows) => rows.map((row) => ({ ...row, durations: row.durations.split(',').sort() }))
  await withSessionIndex({ home: createHome(createHourLongSession()), config }, (index) =>
    fc.assert(
      fc.asyncProperty(time, time, async (first, second) => {
        const range = { from: Math.min(first, second), until: Math.max(first, second) }
        await index.selectRange(range, ['tool_calls'])
        const sums = 'cacheReadTokens IS NULL AS isUncached, total(inputTokens) AS tokens, total(cost) AS cost'
        expect(
          index.query(`SELECT ${sums}, total(rowCount) AS count, min(firstTime) AS first, max(lastTime) AS last
            FROM ${selectRollup(requestsRollup, range)} GROUP BY 1`),
        ).toEqual(
          index.query(`SELECT ${sums}, count(*) AS count, min(time) AS first, max(time) AS last
            FROM requests WHERE ${IN_RANGE} GROUP BY 1`),
        )
        const queryDurations = (source) =>
          sortDurations(index.query(`SELECT tool, group_concat(runMs) AS durations FROM ${source} GROUP BY 1`))
        expect(queryDurations(selectRollup(toolCallsRollup, range))).toEqual(
          queryDurations(`tool_calls WHERE ${IN_RANGE}`),
        )
      }),
      { seed: 1, numRuns: 25, examples: [[0, START_TIME * 2]] },
    ),
  )
})

test('a tree that lacks a table keeps its other rows', async () => {
  const home = createHome(createHourLongSession())
  const countRows = (onDemandTable) =>
    withSessionIndex({ home, config }, async (index) => {
      await index.selectRange(ALL_TIME, [onDemandTable])
      return ['requests', onDemandTable].flatMap((table) => index.query(`SELECT tree, count(*) AS count FROM ${table}`))
    })
  for (const [table, count] of [
    ['turns', 1],
    ['tool_calls', 30],
    ['turns', 1],
  ])
    expect(await countRows(table)).toEqual([
      { tree: 1, count: 30 },
      { tree: 1, count },
    ])
})
