// Evaluates every query in docs/queries.md over the series that the bundled rules record.
import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { INCREASES } from '../../../monitoring/recordings/usage.ts'
import { createQueryCase, ENGINES } from './engines.ts'
import { createInstanceSeries, createStepFunction, DAY, HOUR } from './instances.ts'
import { buildOrderedGroups, buildSingleGroup, findRecordingNames } from './rule-file.ts'

const PAGE = readFileSync(new URL('../../../docs/queries.md', import.meta.url), 'utf8')
const RECIPES = Object.fromEntries(
  [...PAGE.matchAll(/^# (.+)\n((?:sum|topk).+)$/gm)].map(([, title, expr]) => [title, expr]),
)

const COST_RECORD = 'dsh:cost:increase1m'
const USD = { currency: 'USD' }
const MODEL = { gen_ai_request_model: 'v4' }
const createTokenMetric = (type, value) => [`gen_ai_client_inference_usage_${type}_tokens_total`, MODEL, value]
const createCostMetric = (labels, value) => ['dsh_model_cost_total', { ...USD, ...MODEL, ...labels }, value]
const createTurnMetric = (labels, value) => ['gen_ai_invoke_agent_duration_seconds_count', labels, value]

const SERVER = [
  createCostMetric({ project: 'blog', price_period: 'off_peak' }, createStepFunction({ 3: 1, 8: 2 })),
  ['dsh_model_cache_miss_cost_total', { ...USD, cause: 'idle' }, createStepFunction({ 8: 0.5 })],
  ['dsh_audit_findings_total', { rule: 'no-progress', severity: 'warning' }, createStepFunction({ 8: 1 })],
  [
    'dsh_tool_calls_total',
    { gen_ai_tool_name: 'bash', error_type: 'nonzero_exit' },
    createStepFunction({ 3: 1, 4: 3 }),
  ],
  createTurnMetric({ error_type: 'server' }, createStepFunction({ 4: 1 })),
]
const JOB = [
  createCostMetric({ project: 'shop', price_period: 'peak' }, 2),
  ['dsh_skill_cost_total', { ...USD, skill: 'review' }, 1],
  ['dsh_code_commits_total', {}, 1],
  ['dsh_code_lines_total', { type: 'added' }, 50],
  ['dsh_agent_active_time_seconds_total', {}, 1800],
  createTokenMetric('input', 1000),
  createTokenMetric('cache_read_input', 750),
  createTokenMetric('output', 10),
  createTurnMetric({}, 1),
]
const createJobSeries = (at) =>
  createInstanceSeries({ via: 'push', role: 'job', id: `j${at}`, from: at, to: at, stops: true }, ...JOB)

const FLEET = [
  ...createInstanceSeries({ to: 20 }, ...SERVER),
  ...createInstanceSeries({ via: 'push', to: 20 }, ...SERVER),
  ...[2, 5, 6].flatMap(createJobSeries),
  // Cost from before the instance's first sample is not counted in this week.
  ...createInstanceSeries(
    { id: 'old', host: 'old', from: 4, to: 20, startedAt: -30 * DAY },
    createCostMetric({ project: 'blog' }, 900),
  ),
]

const EXPECTED = {
  "Last week's cost": [[USD, 8]],
  'Cost by project': [
    [{ ...USD, project: 'blog' }, 2],
    [{ ...USD, project: 'shop' }, 6],
  ],
  'Cost of CI jobs, by team': [[{ ...USD, team: 'red' }, 6]],
  'Cost at peak hours': [[USD, 6]],
  'Money lost to cache misses, by cause': [[{ ...USD, cause: 'idle' }, 0.5]],
  'The five costliest skills': [[{ ...USD, skill: 'review' }, 3]],
  'Cost of a commit': [[USD, 8 / 3]],
  'Output tokens by model': [[MODEL, 30]],
  'Cache hit rate': [[{}, 0.75]],
  'Share of turns that completed': [[{}, 0.75]],
  'Tool calls that did not succeed': [[{ gen_ai_tool_name: 'bash' }, 3]],
  'Audit warnings by rule': [[{ rule: 'no-progress' }, 1]],
  'Lines added in an hour of work': [[{}, 100]],
}

test('the page lists every recorded increase, and each of its queries has an expected result', () => {
  for (const { record } of INCREASES) expect(PAGE).toContain(`\`${record.split(':')[1]}\``)
  expect(Object.keys(RECIPES)).toEqual(Object.keys(EXPECTED))
})

describe.each(ENGINES)('on $name', ({ check }) => {
  const runQueries = (series, queries) =>
    check(series, { queries, groups: buildSingleGroup(queries.flatMap(({ expr }) => findRecordingNames(expr))) })

  test('every query returns the exact value', () =>
    runQueries(
      FLEET,
      Object.entries(RECIPES).map(([title, expr]) => createQueryCase(expr, 15, EXPECTED[title])),
    ))

  test.each(['workstation', 'job'])('the offline cost of a %s is counted once, when it is exported', (role) =>
    runQueries(
      createInstanceSeries(
        { via: 'push', role, from: 5, to: 8, startedAt: -7 * DAY, takenAt: { 5: -3 * DAY, 7: -3 * DAY } },
        createCostMetric({}, createStepFunction({ 5: 100, 6: 150, 7: 100, 8: 150 })),
      ),
      [createQueryCase(RECIPES["Last week's cost"], 15, [[USD, 50]])],
    ),
  )

  test.each([
    ['no rule is evaluated', /^dsh:/],
    ['new samples are not yet visible', /^dsh:usage:total$/],
  ])('the sum is exact over a window with 12 minutes in which %s', (_, suspendedRecords) => {
    const suspend = (rule) =>
      suspendedRecords.test(rule.record)
        ? { ...rule, expr: `(${rule.expr}) unless on () vector(time()) >= 8 * 60 < 20 * 60` }
        : rule
    return check(
      [
        ...createInstanceSeries(
          { to: 30 },
          createCostMetric({}, createStepFunction({ 0: 100, 7: 101, 12: 103, 22: 107 })),
        ),
        ...[4, 6, 7, 10, 19, 21].flatMap(createJobSeries),
      ],
      {
        groups: buildSingleGroup([COST_RECORD]).map((group) => ({ ...group, rules: group.rules.map(suspend) })),
        // The server's first 100 precede the rules.
        queries: [createQueryCase(RECIPES["Last week's cost"], 30, [[USD, 7 + 6 * 2]])],
      },
    )
  })

  test('a stored push that is exported again two days later is counted once', () => {
    const [storedAt, resentAt] = [4 * HOUR, 2 * DAY + 8 * HOUR]
    const takenAt = { [resentAt]: storedAt, [resentAt + 1]: storedAt + 1 }
    return check(
      createInstanceSeries(
        { via: 'push', role: 'job', from: storedAt, to: resentAt + 1, gaps: [[storedAt + 2, resentAt - 1]], takenAt },
        createCostMetric(
          {},
          createStepFunction({ [storedAt]: 1, [storedAt + 1]: 5, [resentAt]: 1, [resentAt + 1]: 5 }),
        ),
        createTokenMetric(
          'output',
          createStepFunction({ [storedAt]: 10, [storedAt + 1]: 50, [resentAt]: 10, [resentAt + 1]: 50 }),
        ),
      ),
      {
        groups: buildOrderedGroups([COST_RECORD, 'dsh:output_tokens:increase1m']),
        every: '4h',
        queries: [
          createQueryCase(RECIPES["Last week's cost"], 3 * DAY, [[USD, 5]]),
          createQueryCase(RECIPES['Output tokens by model'].replace('1d', '7d'), 3 * DAY, [[MODEL, 50]]),
        ],
      },
    )
  })
})
