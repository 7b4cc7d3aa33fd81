// The cost dashboard: cost by team, user, project, host, model, skill and purpose, budget usage, and avoidable cost.
import { models, skills } from '../../src/signals/metrics/catalog.ts'
import type { Metric } from '../../src/signals/metrics/definition.ts'
import { excludeValues, matchValues } from '../promql/index.ts'
import { BUDGET_SCOPE_LABELS, BUDGET_SPENT } from '../recordings/budgets.ts'
import { BUDGET } from '../recordings/limits.ts'
import { createDashboard } from './dashboard.ts'
import { createBarChart, createStatPanel, createTablePanel, type DisplayLabel } from './panels.ts'
import { defaultToZero, inRange, perStep, setDefaultLabel } from './queries.ts'
import { formatVariableMatchers } from './variables.ts'

const DEFAULT_PURPOSE = 'agent'

const byCurrency = { by: ['currency'] }

export const createCostStats = () => [
  createStatPanel(
    'Cost',
    'By list prices or configured prices, for each currency. Excludes unpriced tokens and searches.',
    {
      query: inRange.count(models.cost, byCurrency),
      legend: '{{currency}}',
      unit: 'cost',
    },
  ),
  createStatPanel('Unpriced tokens', 'Tokens of models with no known price, which are missing from the cost.', {
    query: defaultToZero(inRange.count(models.unpricedTokens)),
    thresholdColor: 'orange',
  }),
  createStatPanel('Unpriced searches', 'Search queries with no known fee, which are missing from the cost.', {
    query: defaultToZero(inRange.count(models.unpricedSearches)),
    thresholdColor: 'orange',
  }),
]

const buildPeriodCostQuery = (period: string) =>
  inRange.count(models.cost, { ...byCurrency, where: [matchValues('price_period', period)] })
const timeOfDayCost = inRange.count(models.cost, { ...byCurrency, where: [excludeValues('price_period', '')] })

const pricingStats = [
  createStatPanel(
    'Spent at peak hours',
    'The ratio of peak cost to total cost, among models with time-of-day pricing.',
    {
      query: `${buildPeriodCostQuery('peak')} / ${timeOfDayCost} or 0 * ${buildPeriodCostQuery('off_peak')}`,
      legend: '{{currency}}',
      unit: 'percentunit',
    },
  ),
  createStatPanel('Lost to cache misses', 'Extra cost of resent tokens, relative to their cache hit price.', {
    query: `${inRange.count(models.cacheMissCost, byCurrency)} or 0 * ${inRange.count(models.cost, byCurrency)}`,
    legend: '{{currency}}',
    unit: 'cost',
  }),
  createStatPanel('Cache miss tokens', 'Tokens that were sent again and not read from the cache.', {
    query: defaultToZero(inRange.count(models.cacheMissTokens)),
  }),
  createStatPanel('Oldest price list', 'When the list prices were last checked. Upgrade dsh-exporter for newer ones.', {
    query: `1000 * ${inRange.min(models.priceListDate)}`,
    unit: 'dateTimeFromNow',
  }),
]

const budget = `${BUDGET}{${formatVariableMatchers(...BUDGET_SCOPE_LABELS)}}`
const aggregateByBudget = (query: string) => `max by (period, ${BUDGET_SCOPE_LABELS.join(', ')}, currency) (${query})`

const budgets = createTablePanel(
  'Budgets',
  'The calendar day or month at the end of the time range, over all hosts. Budgets are set in the bundled rule file.',
  {
    labels: ['period', 'team', 'user', 'project', 'currency'],
    columns: {
      Budget: { query: aggregateByBudget(budget), unit: 'cost' },
      Spent: { query: aggregateByBudget(`${BUDGET_SPENT} and ${budget}`), unit: 'cost', missing: '0' },
      Used: {
        query: aggregateByBudget(`${BUDGET_SPENT} / ${budget}`),
        unit: 'percentunit',
        missing: '0%',
        thresholdColor: 'red',
      },
    },
    sortBy: 'Used',
    empty: 'No budget',
  },
)

const createCostChart = (title: string, label: string, defaultValue: string) =>
  createBarChart(title, 'Cost in each step.', {
    series: {
      [`{{${label}}} ({{currency}})`]: setDefaultLabel(
        label,
        defaultValue,
        perStep.count(models.cost, { by: [label, 'currency'] }),
      ),
    },
    unit: 'cost',
  })

interface UsageMetrics {
  tokens: Metric<'counter'>
  cost: Metric<'counter'>
  unpricedTokens: Metric<'counter'>
  unpricedSearches: Metric<'counter'>
}

function createCostTable(name: string, label: DisplayLabel, metrics: UsageMetrics) {
  const { tokens, cost, unpricedTokens, unpricedSearches } = metrics
  const by = [label]
  // The requests of a turn's steps have no purpose label.
  const countBy: typeof inRange.count = (...args) =>
    label === 'purpose' ? setDefaultLabel(label, DEFAULT_PURPOSE, inRange.count(...args)) : inRange.count(...args)
  const where = tokens === skills.tokens ? [matchValues('type', 'input')] : []
  return createTablePanel(`By ${name}`, `Input tokens and cost of each ${name} in the time range.`, {
    labels: [label, 'currency'],
    columns: {
      'Input tokens': { query: countBy(tokens, { by, where }) },
      Cost: { query: countBy(cost, { by: [label, 'currency'] }), unit: 'cost' },
      'Unpriced tokens': { query: countBy(unpricedTokens, { by }), missing: '0', thresholdColor: 'orange' },
      'Unpriced searches': { query: countBy(unpricedSearches, { by }), missing: '0', thresholdColor: 'orange' },
    },
    sortBy: 'Cost',
    empty: 'No tokens',
  })
}

const cacheMisses = createTablePanel('Cache misses', 'By what changed since the previous request.', {
  labels: ['cause', 'currency'],
  columns: {
    Tokens: { query: inRange.count(models.cacheMissTokens, { by: ['cause'] }) },
    Lost: { query: inRange.count(models.cacheMissCost, { by: ['cause', 'currency'] }), unit: 'cost' },
  },
  empty: 'No misses',
})

const modelMetrics = { ...models, tokens: models.inputTokens }

export const costDashboard = createDashboard({
  name: 'cost',
  title: 'Cost',
  description: 'Cost by team, user, project, host, model, skill and purpose; budgets, peak hours and cache misses.',
  from: 'now-7d',
  sections: {
    'In the time range': [
      createCostStats(),
      pricingStats,
      [
        createCostChart('Cost by project', 'project', 'no project'),
        createCostChart('Peak and off-peak', 'price_period', 'flat'),
      ],
      [
        createCostChart('Cost by user', 'user', 'no user'),
        createCostChart('Cost by purpose', 'purpose', DEFAULT_PURPOSE),
      ],
    ],
    'This day and month': [[budgets]],
    'Who and what': [
      [createCostTable('team', 'team', modelMetrics), createCostTable('user', 'user', modelMetrics)],
      [createCostTable('project', 'project', modelMetrics), createCostTable('host', 'host', modelMetrics)],
      [createCostTable('model', 'gen_ai_request_model', modelMetrics), createCostTable('skill', 'skill', skills)],
      [createCostTable('purpose', 'purpose', modelMetrics), cacheMisses],
    ],
  },
})
