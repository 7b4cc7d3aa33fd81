// Records the duration, tokens and cost of model requests, search fees, and the usage attributed to skills.

import { getProviderName } from '../../../dsh/providers.ts'
import { getPromptTokens } from '../../../dsh/stream.ts'
import { DEEPSEEK_SEARCH_ROUTE } from '../../../dsh/vendors.ts'
import type { BilledSearch, ModelCall } from '../../../session/types.ts'
import { models, skills } from '../catalog.ts'
import type { Recorder, RecorderContext } from './recorder.ts'

export function createModelRecorder(context: RecorderContext): Recorder {
  return (activity, _session, project) => {
    if (activity.type === 'model-call-ended') recordCall(context, activity.call, project)
    else if (activity.type === 'tool-ended' && activity.call.search)
      recordSearchFee(context, activity.call.search, project)
    else if (activity.type === 'retry-scheduled') {
      const { route, errorType } = activity
      context.instruments.add(models.retries, 1, [getProviderName(route), route.model, errorType, project])
    }
  }
}

/** A fee is part of the cost metric, so that budgets and cost panels include it. */
function recordSearchFee({ instruments }: RecorderContext, search: BilledSearch, project: string | undefined): void {
  const provider = getProviderName(DEEPSEEK_SEARCH_ROUTE)
  if (!search.cost) {
    const { requestCount, skill } = search
    instruments.add(models.unpricedSearches, requestCount, [provider, search.provider, project, 'search'])
    if (skill !== undefined) instruments.add(skills.unpricedSearches, requestCount, [skill, project])
    return
  }
  const { amount, currency, price } = search.cost
  instruments.add(models.cost, amount, [
    provider,
    search.provider,
    undefined,
    currency,
    price.period,
    project,
    'search',
  ])
  if (search.skill !== undefined) instruments.add(skills.cost, amount, [search.skill, currency, project])
}

function recordCall({ instruments }: RecorderContext, call: ModelCall, project: string | undefined): void {
  const { start, end, firstOutputAt, route, usage, errorType, skill, servedModel, purpose } = call
  const [provider, model] = [getProviderName(route), route.model]
  if (start !== undefined) {
    const labels = [provider, model, errorType, project, purpose]
    instruments.record(models.duration, start, end, labels)
    if (firstOutputAt !== undefined) instruments.record(models.firstChunk, start, firstOutputAt, labels)
  }
  if (!usage) return

  const labels = [provider, model, servedModel, project, purpose]
  const input = getPromptTokens(usage)
  const { cost, unpricedTokens } = call
  instruments.add(models.inputTokens, input, labels)
  instruments.add(models.outputTokens, usage.output, labels)
  instruments.add(models.cacheReadTokens, usage.cacheRead, labels)
  instruments.add(models.cacheWriteTokens, usage.cacheWrite, labels)
  instruments.add(models.reasoningTokens, usage.reasoning, labels)
  instruments.add(models.cost, cost?.amount, [
    provider,
    model,
    servedModel,
    cost?.currency,
    cost?.price.period,
    project,
    purpose,
  ])
  instruments.add(models.unpricedTokens, unpricedTokens, labels)
  if (call.cacheMiss) {
    const { tokens, cause, cost: cacheMissCost } = call.cacheMiss
    instruments.add(models.cacheMissTokens, tokens, [provider, model, cause, project])
    instruments.add(models.cacheMissCost, cacheMissCost?.amount, [
      provider,
      model,
      cause,
      cacheMissCost?.currency,
      project,
    ])
  }
  if (skill === undefined) return

  instruments.add(skills.tokens, input, [skill, 'input', project])
  instruments.add(skills.tokens, usage.output, [skill, 'output', project])
  instruments.add(skills.cost, cost?.amount, [skill, cost?.currency, project])
  instruments.add(skills.unpricedTokens, unpricedTokens, [skill, project])
}
