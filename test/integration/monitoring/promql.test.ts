import { describe, expect, test } from 'vitest'
import {
  buildCountQuery,
  buildLiveQuery,
  buildQuantileQuery,
  createWindow,
  getCountSeries,
  getSumSeries,
  matchPattern,
  matchValues,
  selectSeries,
} from '../../../monitoring/promql/index.ts'
import { agents, models, skills } from '../../../src/signals/metrics/catalog.ts'
import { createQueryCase, ENGINES } from './engines.ts'
import { createInstanceSeries, createRamp, createStepFunction, DAY, HOUR } from './instances.ts'
import { buildOrderedGroups } from './rule-file.ts'

const window = createWindow(15)
const OWNER_LABELS = { host: 'box', role: 'server', team: 'red' }
const createFailureMetric = (value, skill = 'review') => [
  'dsh_skill_invocations_total',
  { skill, trigger: 'model', outcome: 'failed' },
  value,
]
const RECORDING_NAME = 'dsh:failed_skills:increase15m'

async function checkQueriesWithRules(rules, series, ...queries) {
  for (const engine of ENGINES) await engine.check(series, { ...rules, queries: queries.flat() })
}

const checkQueries = (series, ...queries) => checkQueriesWithRules({}, series, ...queries)

const createTotalCases = (byMinute) =>
  Object.entries(byMinute).map(([minute, total]) =>
    createQueryCase(buildCountQuery(skills.invocations, { window }), minute, total === undefined ? [] : [[{}, total]]),
  )

describe.each(['scrape', 'push'])('the count in a window, by %s', (via) => {
  test('counts the first event of a series while it is in the window', () =>
    checkQueries(
      createInstanceSeries({ via }, createFailureMetric(createStepFunction({ 40: 1 }))),
      createTotalCases({ 39: undefined, 40: 1, 54: 1, 55: 0, 100: 0 }),
    ))

  test('counts an event that preceded the first report', () =>
    checkQueries(
      createInstanceSeries({ via, from: 30 }, createFailureMetric(1)),
      createTotalCases({ 30: 1, 44: 1, 45: 0 }),
    ))

  test('sums across a restart', () =>
    checkQueries(
      [
        ...createInstanceSeries({ via, to: 32 }, createFailureMetric(createStepFunction({ 30: 1 }))),
        ...createInstanceSeries({ via, id: 'm2', from: 34 }, createFailureMetric(createStepFunction({ 35: 1 }))),
      ],
      createTotalCases({ 40: 2, 46: 1, 60: 0 }),
    ))

  test('counts only the increase during a gap longer than the window', () =>
    checkQueries(
      createInstanceSeries({ via, gaps: [[40, 64]] }, createFailureMetric(createStepFunction({ 0: 500, 50: 501 }))),
      createTotalCases({ 60: undefined, 65: 1, 78: 1, 80: 0 }),
    ))

  test('counts only the increase after a three-day suspend', () => {
    const resumeMinute = 3 * DAY
    return checkQueries(
      createInstanceSeries(
        { via, role: 'workstation', to: resumeMinute + HOUR, gaps: [[HOUR, resumeMinute - 1]] },
        createFailureMetric(createStepFunction({ 10: 1e6, [resumeMinute + 3]: 1e6 + 100 })),
      ),
      createTotalCases({
        [resumeMinute]: 0,
        [resumeMinute + 5]: 100,
        [resumeMinute + 15]: 100,
        [resumeMinute + 16]: 100,
        [resumeMinute + 20]: 0,
      }),
    )
  })

  test('returns 0 for an instance that had run for a week before its first sample', () =>
    checkQueries(
      createInstanceSeries({ via, from: 30, startedAt: -7 * DAY }, createFailureMetric(900)),
      createTotalCases({ 30: 0, 35: 0, 45: 0, 46: 0, 60: 0 }),
    ))

  test('counts a new series of an instance that had run for a week before its first sample', () =>
    checkQueries(
      createInstanceSeries(
        { via, from: 30, startedAt: -7 * DAY },
        createFailureMetric(900),
        createFailureMetric(createStepFunction({ 35: 1 }), 'new'),
      ),
      createTotalCases({ 35: 1, 45: 1, 46: 1, 49: 1, 50: 0 }),
    ))

  test('is empty, not 0, when an instance has no samples in the window', () =>
    checkQueries(
      createInstanceSeries({ via, to: 20 }, createFailureMetric(createStepFunction({ 5: 0, 10: 3 }))),
      createTotalCases({ 20: 3, 40: undefined }),
    ))
})

describe('the count in a window', () => {
  const createJobSeries = (minute, startedAt = minute - 0.5) =>
    createInstanceSeries(
      { via: 'push', role: 'job', id: `j${minute}`, from: minute, to: minute, startedAt, stops: true },
      createFailureMetric(1000),
    )

  test('sums jobs that each pushed once', () =>
    checkQueries(
      [21, 22, 24, 27, 30].flatMap((minute) => createJobSeries(minute)),
      createTotalCases({ 30: 5000, 38: 3000, 50: undefined }),
    ))

  test('counts each job in exactly one of consecutive windows, regardless of its start time', () =>
    checkQueries(
      [...createJobSeries(15, 2), ...createJobSeries(16, 3), ...createJobSeries(30)],
      createTotalCases({ 15: 1000, 30: 2000 }),
      createQueryCase(`${buildCountQuery(skills.invocations, { window })} > 0`, 45, []),
    ))

  test.each([
    ['was stored', 10, 0],
    ['was never stored', 9, 1000],
  ])('counts the final push of a job once if it %s three days before the outbox sends it', (_, storedMinute, total) => {
    const to = 3 * DAY
    const pushes = { from: storedMinute, to, gaps: [[storedMinute + 1, to - 2]], takenAt: { [to - 1]: 5, [to]: 10 } }
    return checkQueries(
      createInstanceSeries(
        { via: 'push', role: 'job', startedAt: 5, stops: true, ...pushes },
        createFailureMetric(createStepFunction({ 9: 0, 10: 1000, [to - 1]: 0, [to]: 1000 })),
      ),
      createTotalCases({ [to]: total || undefined }),
    )
  })

  test('deduplicates an instance that is both scraped and pushed', () =>
    checkQueries(
      [
        ...createInstanceSeries({}, createFailureMetric(createRamp(2))),
        ...createInstanceSeries({ via: 'push' }, createFailureMetric(createRamp(2, 0.5))),
      ],
      createTotalCases({ 10: 20, 40: 30 }),
    ))

  test('keeps the target labels on the deduplicated series of an instance that is both scraped and pushed', () =>
    checkQueriesWithRules(
      { groups: buildOrderedGroups([RECORDING_NAME]) },
      [
        ...createInstanceSeries({ targetLabels: { team: 'blue' } }, createFailureMetric(createRamp(2))),
        ...createInstanceSeries({ via: 'push' }, createFailureMetric(createRamp(2))),
      ],
      createQueryCase(`0 + ${RECORDING_NAME}`, 40, [[{ ...OWNER_LABELS, team: 'blue', skill: 'review' }, 30]]),
    ))

  test.each(['workstation', 'job'])('counts the offline backlog of a %s once', (role) =>
    checkQueries(
      createInstanceSeries(
        { via: 'push', role, from: 30, to: 33, startedAt: -7 * DAY, takenAt: { 30: -3 * DAY, 32: -3 * DAY } },
        // The response to the first export was lost, so both of its pushes are resent.
        createFailureMetric(createStepFunction({ 30: 1000, 31: 501_000, 32: 1000, 33: 501_000 })),
      ),
      createTotalCases({ 31: 500_000, 32: 500_000, 40: 500_000, 47: 0 }),
    ),
  )

  test('is unchanged when the target gains a label or is renamed', () =>
    checkQueries(
      [
        ...createInstanceSeries({ to: 39 }, createFailureMetric(900)),
        ...createInstanceSeries(
          { from: 40, startedAt: -0.5, host: 'renamed', targetLabels: { env: 'prod' } },
          createFailureMetric(900),
        ),
      ],
      createTotalCases({ 40: 0, 45: 0, 55: 0, 70: 0 }),
      createQueryCase(buildCountQuery(skills.invocations, { window, by: ['host'] }), 45, [[{ host: 'renamed' }, 0]]),
    ))

  test("does not count a whole counter as new when a push's gauges arrive just before its counters", () =>
    checkQueries(
      [
        ...createInstanceSeries({ via: 'push', from: 30, startedAt: -7 * DAY }),
        createInstanceSeries({ via: 'push', from: 31 }, createFailureMetric(900)).at(-1),
      ],
      createTotalCases({ 31: 0, 44: 0, 45: 0, 46: 0 }),
    ))

  test("filters and groups by the metric's labels and the instance's", () =>
    checkQueries(
      [
        ...createInstanceSeries(
          {},
          createFailureMetric(createStepFunction({ 30: 1 })),
          createFailureMetric(createStepFunction({ 30: 2 }), 'deploy'),
        ),
        ...createInstanceSeries({ id: 'm2', host: 'other' }, createFailureMetric(createStepFunction({ 30: 4 }))),
        ...createInstanceSeries({ id: 'm3', host: 'left-out' }, createFailureMetric(createStepFunction({ 30: 8 }))),
      ],
      createQueryCase(
        buildCountQuery(skills.invocations, {
          window,
          by: ['host', 'team', 'skill'],
          where: [matchValues('skill', 'review')],
          scope: [matchPattern('host', 'box|other'), matchPattern('team', '.*')],
        }),
        35,
        [
          [{ host: 'box', team: 'red', skill: 'review' }, 1],
          [{ host: 'other', team: 'red', skill: 'review' }, 4],
        ],
      ),
    ))

  test("reads a histogram's count, sum and buckets", () => {
    const createTurnMetric = (suffix, labels, changes) => [
      `gen_ai_invoke_agent_duration_seconds_${suffix}`,
      { agent_kind: 'main', ...labels },
      createStepFunction(changes),
    ]
    return checkQueries(
      createInstanceSeries(
        {},
        createTurnMetric('count', {}, { 1: 10, 30: 12 }),
        createTurnMetric('sum', {}, { 1: 5, 30: 8 }),
        createTurnMetric('bucket', { le: '1' }, { 1: 10 }),
        createTurnMetric('bucket', { le: '2' }, { 1: 10, 30: 12 }),
        createTurnMetric('bucket', { le: '+Inf' }, { 1: 10, 30: 12 }),
      ),
      createQueryCase(buildCountQuery(getCountSeries(agents.turnDuration), { window }), 35, [[{}, 2]]),
      createQueryCase(buildCountQuery(getSumSeries(agents.turnDuration), { window }), 35, [[{}, 3]]),
      createQueryCase(buildQuantileQuery(0.5, agents.turnDuration, { window }), 35, [[{}, 1.5]]),
    )
  })
})

describe('a live gauge', () => {
  const createSilenceMetric = (value, waiting_on = 'tool') => [
    'dsh_agent_silence_seconds',
    { session_id: 's', waiting_on },
    value,
  ]
  const createWaitCase = (minute, ...waitReasons) =>
    createQueryCase(
      `count by (waiting_on) (${buildLiveQuery(agents.silence)})`,
      minute,
      waitReasons.map((waiting_on) => [{ waiting_on }, 1]),
    )

  test('drops a pushed series at the first push that lacks it', () =>
    checkQueries(
      createInstanceSeries(
        { via: 'push' },
        createSilenceMetric(createStepFunction({ 0: 5, 10: undefined })),
        createSilenceMetric(createStepFunction({ 10: 5 }), 'model'),
      ),
      createWaitCase(9, 'tool'),
      createWaitCase(10, 'model'),
    ))

  test('drops an instance that reported a shutdown', () =>
    checkQueries(
      createInstanceSeries({ via: 'push', to: 10, stops: true }, createSilenceMetric(5)),
      createWaitCase(9, 'tool'),
      createWaitCase(10),
    ))

  test('tolerates one lost push, and no more than two', () =>
    checkQueries(
      createInstanceSeries({ via: 'push', to: 10 }, createSilenceMetric(5)),
      createWaitCase(12, 'tool'),
      createWaitCase(13),
    ))

  test("does not depend on a scraped host's clock", () =>
    checkQueries(createInstanceSeries({ clockAhead: -HOUR }, createSilenceMetric(5)), createWaitCase(10, 'tool')))

  test('prefers the scraped series of an instance that is also pushed, and the pushed series while scrapes fail', () =>
    checkQueries(
      [
        ...createInstanceSeries({ gaps: [[20, 30]] }, createSilenceMetric(5)),
        ...createInstanceSeries({ via: 'push' }, createSilenceMetric(5, 'model')),
      ],
      createWaitCase(10, 'tool'),
      createWaitCase(20, 'model'),
    ))
})

test.each([
  [
    () => selectSeries(models.cost, { where: [matchValues('skill', 'review')] }),
    'dsh_model_cost_total has no label skill',
  ],
  [() => selectSeries(skills.invocations, { where: [matchValues('outcome', 'error')] }), 'outcome has no value error'],
  [() => buildCountQuery(models.cost, { window, by: ['site'] }), 'dsh_model_cost_total has no label site'],
  [() => buildCountQuery(models.cost, { window, scope: [matchValues('project', 'a')] }), 'put it in "where"'],
])('a query throws for a label or value that is not in the catalog (%#)', (build, message) => {
  expect(build).toThrow(message)
})
