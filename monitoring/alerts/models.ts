// Alerts for model requests: rejections, errors, token usage and cost.

import { excludeValues, type Matcher, matchValues } from '../promql/index.ts'
import { limits, toScalar } from '../recordings/limits.ts'
import { FAILURE_MINUTES, recentRecordings } from '../recordings/recent.ts'
import { type Recording, selectRecording } from '../recordings/recording.ts'
import { type AlertGroup, type AlertRule, COUNT, createWarningRules, formatLabelTemplate, HOST } from './definition.ts'
import { buildFailureQuery, formatLimitName, STABILIZATION_MINUTES } from './expressions.ts'
import type { FailureSource } from './failure-annotations.ts'

/** Values of `error_type` that are not failures, or that have a dedicated alert. */
export const EXCLUDED_ERROR_TYPES = ['', 'aborted', 'unobserved', 'auth', 'quota']

const PROVIDER = '{{ or $labels.gen_ai_provider_name "The provider" }}'

const COUNTED_ERRORS = excludeValues('error_type', ...EXCLUDED_ERROR_TYPES)

const createRequestFailureSource = (errorTypes: Matcher): FailureSource => ({
  where: [matchValues('kind', 'request'), errorTypes],
  labels: ['gen_ai_provider_name'],
  dashboard: 'overview',
})

function createRejectionAlert(name: string, errorType: string, jobErrors: Recording, summaryPhrase: string) {
  const rejections = selectRecording(
    recentRecordings.requests,
    excludeValues('role', 'job'),
    matchValues('error_type', errorType),
  )
  const rules: AlertRule[] = [
    { severity: 'critical', expr: `sum without (error_type) (${rejections}) > 0` },
    {
      severity: 'critical',
      labels: { role: 'job' },
      isShared: true,
      expr: selectRecording(jobErrors),
      summary: `${PROVIDER} ${summaryPhrase} of jobs, beginning on ${HOST}: ${COUNT} refused in ${FAILURE_MINUTES} minutes`,
    },
  ]
  const failure = createRequestFailureSource(matchValues('error_type', errorType))
  return { name, pages: 'every role', rules, failure, summary: `${PROVIDER} ${summaryPhrase} of ${HOST}` }
}

export const modelGroup: AlertGroup = {
  name: 'dsh-models',
  title: 'Models',
  alerts: [
    {
      ...createRejectionAlert('DshModelKeyRejected', 'auth', recentRecordings.jobAuthErrors, 'rejects the key'),
      meaning: `A model request was rejected for an invalid or missing credential in the last ${FAILURE_MINUTES} minutes.`,
      impact: 'Every turn that uses the key fails, and dsh does not retry.',
      diagnosis:
        'HTTP 401 is a key that was rotated or has expired, and 403 is one that lacks a permission. With no status, dsh usually found no credential.',
      mitigation: `Set a valid key and run the failed tasks again. The alert resolves ${FAILURE_MINUTES} minutes after the last rejection.`,
      command: 'sessions',
    },
    {
      ...createRejectionAlert(
        'DshModelQuotaSpent',
        'quota',
        recentRecordings.jobQuotaErrors,
        'reports an exhausted quota for the key',
      ),
      meaning: `A model request was rejected for an exhausted balance or quota in the last ${FAILURE_MINUTES} minutes.`,
      impact: 'Every turn on that account fails.',
      diagnosis: 'The cost dashboard shows which hosts and models consumed it.',
      mitigation: `Stop any runaway agent, then add credit to the account. The alert resolves ${FAILURE_MINUTES} minutes after the last rejection.`,
      command: 'sessions',
    },
    {
      name: 'DshModelErrors',
      rules: createWarningRules(
        buildFailureQuery(
          recentRecordings.requests,
          [limits.failedRequests, limits.failedRequestShare],
          COUNTED_ERRORS,
        ),
      ),
      failure: createRequestFailureSource(COUNTED_ERRORS),
      forMinutes: STABILIZATION_MINUTES,
      summary: `${PROVIDER} failed ${COUNT} requests from ${HOST} in ${FAILURE_MINUTES} minutes`,
      meaning: `The count and the ratio of failed requests to a provider both reached their limits in ${FAILURE_MINUTES} minutes. Each retry is a request.`,
      impact: 'Turns are slow, and fail when their retries are exhausted.',
      diagnosis:
        'The error type `rate_limit` is too many agents on one key, `server` is the provider, and `transport` and `timeout` are the network.',
      mitigation: 'Run fewer agents concurrently, or switch model until the provider recovers.',
      command: 'sessions',
    },
    {
      name: 'DshTokenBurn',
      rules: createWarningRules(
        `sum without (type) (${selectRecording(recentRecordings.inputTokens)}) > ${toScalar(limits.tokens)}`,
      ),
      summary: `${HOST} used {{ $value | humanize }} tokens in an hour`,
      meaning: `A host used more tokens than ${formatLimitName(limits.tokens)}, cached input included.`,
      impact: 'The quota may be exhausted for all users of the key.',
      diagnosis: 'Look for a loop, or for many subagents.',
      mitigation: 'Cancel the responsible session. If the load is expected, raise the limit.',
      command: 'usage --by session --since 1h',
    },
    {
      name: 'DshCostBurn',
      rules: createWarningRules(`${selectRecording(recentRecordings.cost)} > ${toScalar(limits.cost)}`),
      summary: `${HOST} spent {{ printf "%.2f" $value }} ${formatLabelTemplate('currency')} in an hour`,
      meaning: `A host spent more than ${formatLimitName(limits.cost)}. Unpriced models and searches are excluded.`,
      diagnosis: 'The report shows the cost of each session, and the cost of cache misses.',
      mitigation: 'Cancel the responsible session. If the cost is expected, raise the limit.',
      command: 'usage --by session --since 1h',
    },
  ],
}
