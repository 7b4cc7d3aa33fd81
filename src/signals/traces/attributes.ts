// The attributes of each span type. The GenAI attribute names are not stable yet, so they are confined to this file and
// capture.ts.
// `session.id` and `langfuse.*` are for Langfuse; `gen_ai.span.kind`, `.agent.system` and `total_tokens` for SigNoz.

import type { PeriodFacts } from '../../annotations/records.ts'
import type { ModelFailure, SessionInfo, TokenUsage } from '../../dsh/events.ts'
import { getProviderName } from '../../dsh/providers.ts'
import { getPromptTokens } from '../../dsh/stream.ts'
import { PRICE_LIST_DATES, type PricingResult } from '../../pricing/types.ts'
import type { EndedToolCall, EndedTurn, Finding, ModelCall, SkillCall } from '../../session/types.ts'
import { truncateText } from '../../util/text.ts'
import { getAgentKind } from '../metrics/attributes.ts'
import type { SpanAttributes } from './sink.ts'

const MAX_NAME_LENGTH = 128
const UNKNOWN_TOOL_NAME = '_OTHER'

const truncateName = (name: string) => truncateText(name, MAX_NAME_LENGTH)

// Each setter mutates `attributes`. If the semantic conventions also define the span name, the setter returns it.

export function createSessionAttributes(info: SessionInfo, rootSessionId: string, project?: string): SpanAttributes {
  const attributes: SpanAttributes = { 'session.id': rootSessionId, 'gen_ai.conversation.id': info.id }
  if (project !== undefined) attributes['dsh.project'] = project
  return attributes
}

/** The facts about a turn's environment that its log lacks. */
export type EnvironmentFacts = Pick<PeriodFacts, 'dshVersion' | 'repository' | 'branch'>

export function createEnvironmentAttributes(facts: EnvironmentFacts, includeVcs: boolean): SpanAttributes {
  const { dshVersion, repository, branch } = facts
  return {
    ...(dshVersion && { 'dsh.version': dshVersion }),
    ...(includeVcs && repository && { 'vcs.repository.name': repository }),
    ...(includeVcs && branch && { 'vcs.ref.head.name': branch, 'vcs.ref.head.type': 'branch' }),
  }
}

/** Omits the fields of a finding that contain user content. */
export const createFindingAttributes = ({ rule, severity, kind }: Finding): SpanAttributes => ({
  'dsh.audit.rule': rule,
  'dsh.audit.severity': severity,
  ...(kind && { 'dsh.audit.kind': kind }),
})

function setResponseAttributes(attributes: SpanAttributes, { status, requestId }: Partial<ModelFailure>): void {
  if (status !== undefined) attributes['http.response.status_code'] = status
  if (requestId) attributes['dsh.request.id'] = truncateName(requestId)
}

export function setTurnAttributes(attributes: SpanAttributes, turn: EndedTurn, info: SessionInfo): string {
  attributes['gen_ai.operation.name'] = 'invoke_agent'
  attributes['gen_ai.span.kind'] = 'AGENT'
  attributes['gen_ai.agent.system'] = 'deepseek-harness'
  attributes['dsh.turn'] = turn.turn
  attributes['dsh.agent.kind'] = getAgentKind(info)
  if (info.parentId !== undefined) attributes['dsh.session.parent_id'] = info.parentId
  if (turn.error) setResponseAttributes(attributes, turn.error)
  return 'invoke_agent'
}

const FINISH_REASONS = new Map([
  ['tool-calls', 'tool_call'],
  ['max-tokens', 'length'],
  ['aborted', 'error'],
])

/** The semantic conventions use the finish reason `error` for a failed or canceled request. */
function getFinishReason({ finishReason, errorType }: ModelCall): string | undefined {
  if (errorType !== undefined && errorType !== 'unobserved') return 'error'
  return finishReason && (FINISH_REASONS.get(finishReason) ?? truncateName(finishReason))
}

export function setModelCallAttributes(attributes: SpanAttributes, call: ModelCall, start: number): string {
  const { route, usage, firstOutputAt } = call
  const finishReason = getFinishReason(call)
  const model = route.model && truncateName(route.model)
  attributes['gen_ai.operation.name'] = 'chat'
  attributes['gen_ai.span.kind'] = 'LLM'
  const provider = getProviderName(route)
  if (provider) attributes['gen_ai.provider.name'] = truncateName(provider)
  if (model) attributes['gen_ai.request.model'] = model
  if (call.servedModel) attributes['gen_ai.response.model'] = truncateName(call.servedModel)
  attributes['gen_ai.request.stream'] = true
  if (route.maxTokens !== undefined) attributes['gen_ai.request.max_tokens'] = route.maxTokens
  if (route.reasoningEffort) attributes['gen_ai.request.reasoning.level'] = truncateName(route.reasoningEffort)
  if (finishReason) attributes['gen_ai.response.finish_reasons'] = [finishReason]
  if (firstOutputAt !== undefined) {
    attributes['gen_ai.response.time_to_first_chunk'] = (firstOutputAt - start) / 1000
    attributes['langfuse.observation.completion_start_time'] = new Date(firstOutputAt).toISOString()
  }
  if (call.purpose !== undefined) attributes['dsh.request.purpose'] = truncateName(call.purpose)
  setResponseAttributes(attributes, call)
  if (call.step !== undefined) attributes['dsh.step'] = call.step
  if (call.skill !== undefined) attributes['dsh.skill.active'] = call.skill
  if (call.skillVersion !== undefined) attributes['dsh.skill.version'] = call.skillVersion
  if (usage) {
    setUsageAttributes(attributes, usage)
    setCostAttributes(attributes, call)
  }
  return model ? `chat ${model}` : 'chat'
}

function setUsageAttributes(attributes: SpanAttributes, usage: TokenUsage): void {
  const inputTokens = getPromptTokens(usage)
  attributes['gen_ai.usage.input_tokens'] = inputTokens
  attributes['gen_ai.usage.output_tokens'] = usage.output
  attributes['gen_ai.usage.total_tokens'] = inputTokens + usage.output
  if (usage.cacheRead !== undefined) attributes['gen_ai.usage.cache_read.input_tokens'] = usage.cacheRead
  if (usage.cacheWrite !== undefined) attributes['gen_ai.usage.cache_write.input_tokens'] = usage.cacheWrite
  if (usage.reasoning !== undefined) attributes['gen_ai.usage.reasoning.output_tokens'] = usage.reasoning
}

function setCostAttributes(attributes: SpanAttributes, { cost, unpricedTokens = 0 }: Partial<PricingResult>): void {
  if (!cost) return
  attributes['dsh.cost.amount'] = cost.amount
  attributes['dsh.cost.currency'] = cost.currency
  const { list, period } = cost.price
  attributes['dsh.cost.price_list'] = list
  if (list !== 'config') attributes['dsh.cost.price_date'] = PRICE_LIST_DATES[list]
  if (period) attributes['dsh.cost.price_period'] = period
  if (unpricedTokens > 0) attributes['dsh.cost.unpriced_tokens'] = unpricedTokens
  // Langfuse interprets this attribute as the total cost in USD.
  else if (cost.currency === 'USD') attributes['gen_ai.usage.cost'] = cost.amount
}

export function setToolCallAttributes(attributes: SpanAttributes, call: EndedToolCall): string {
  const { shell, skill, search } = call
  const tool = call.known ? truncateName(call.name) : UNKNOWN_TOOL_NAME
  attributes['gen_ai.operation.name'] = 'execute_tool'
  attributes['gen_ai.span.kind'] = 'TOOL'
  attributes['gen_ai.tool.name'] = tool
  attributes['gen_ai.tool.type'] = 'function'
  // The semantic conventions require the id from the model provider. A call from `run_code` has only a dsh-generated
  // id.
  if (!call.parent) attributes['gen_ai.tool.call.id'] = truncateName(call.callId)
  attributes['dsh.step'] = call.step
  if (shell && 'code' in shell && shell.code !== undefined) attributes['process.exit.code'] = shell.code
  if (shell?.kind === 'background') attributes['dsh.tool.background'] = true
  if (search && !search.isFailed) {
    attributes['dsh.search.requests'] = search.requestCount
    setCostAttributes(attributes, search)
  }
  return `execute_tool ${tool}${skill ? setSkillAttributes(attributes, skill) : ''}`
}

/** Returns the suffix to append to the span name. */
export function setSkillAttributes(attributes: SpanAttributes, skill: SkillCall): string {
  const { name, known, version, trigger, outcome } = skill
  attributes['dsh.skill.trigger'] = trigger
  if (outcome) attributes['dsh.skill.outcome'] = outcome
  if (!known) return ''
  attributes['gen_ai.skill.name'] = name
  if (version !== undefined) attributes['dsh.skill.version'] = version
  return ` ${name}`
}
