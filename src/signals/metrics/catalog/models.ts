import { MODEL_ERROR_TYPES } from '../../../dsh/failures.ts'
import { PRICE_LIST_DATES, PRICE_PERIODS } from '../../../pricing/types.ts'
import { CACHE_MISS_CAUSES } from '../../../session/cache-misses.ts'
import { defineCounter, defineGauge, defineHistogram, type Label } from '../definition.ts'
import { CALL_BUCKETS, createErrorTypeLabel, currency, model, project, provider } from './shared.ts'

const chatAttributes = { 'gen_ai.operation.name': 'chat' }
const chatTokenAttributes = { ...chatAttributes, 'gen_ai.token.modality': 'unknown' }

// Set only when a gateway reports the model that served the request.
const servedModel: Label = { name: 'gen_ai.response.model', limit: 50 }

// Absent for the requests of a turn's steps.
const purpose: Label = { name: 'purpose', limit: 20 }

const cause: Label = { name: 'cause', values: CACHE_MISS_CAUSES }

const defineUsageCounter = (name: string, help: string, fixed: Record<string, string> = chatTokenAttributes) =>
  defineCounter(
    `gen_ai.client.inference.usage.${name}`,
    '{token}',
    help,
    [provider, model, servedModel, project, purpose],
    fixed,
  )

export const models = {
  duration: defineHistogram(
    'gen_ai.client.inference.duration',
    'Model request duration. Each retry is a request.',
    [provider, model, createErrorTypeLabel(MODEL_ERROR_TYPES), project, purpose],
    CALL_BUCKETS,
    chatAttributes,
  ),
  firstChunk: defineHistogram(
    'gen_ai.client.inference.time_to_first_chunk',
    'Time from a request to its first text, reasoning or tool call.',
    [provider, model, createErrorTypeLabel(MODEL_ERROR_TYPES), project, purpose],
    CALL_BUCKETS,
    chatAttributes,
  ),
  inputTokens: defineUsageCounter('input_tokens', 'Input tokens, cached ones included.'),
  outputTokens: defineUsageCounter('output_tokens', 'Output tokens, reasoning included.'),
  cacheReadTokens: defineUsageCounter('cache_read.input_tokens', 'Input tokens read from the cache.'),
  cacheWriteTokens: defineUsageCounter('cache_write.input_tokens', 'Input tokens written to the cache.'),
  reasoningTokens: defineUsageCounter('reasoning.output_tokens', 'Output tokens spent on reasoning.', chatAttributes),
  retries: defineCounter('dsh.model.retries', '{retry}', 'Retries that dsh scheduled, by their cause.', [
    provider,
    model,
    { name: 'error.type', values: MODEL_ERROR_TYPES },
    project,
  ]),
  cost: defineCounter('dsh.model.cost', '', 'Cost of model requests and searches, by list or configured prices.', [
    provider,
    model,
    servedModel,
    currency,
    { name: 'price_period', values: PRICE_PERIODS },
    project,
    purpose,
  ]),
  cacheMissTokens: defineCounter(
    'dsh.model.cache_miss.tokens',
    '{token}',
    'Resent tokens that missed the prompt cache, by cause.',
    [provider, model, cause, project],
  ),
  cacheMissCost: defineCounter(
    'dsh.model.cache_miss.cost',
    '',
    'Extra cost of cache miss tokens, relative to their cache hit price.',
    [provider, model, cause, currency, project],
  ),
  priceListDate: defineGauge('dsh.price_list.timestamp', 's', 'When each bundled price list was last checked.', [
    { name: 'list', values: Object.keys(PRICE_LIST_DATES) },
  ]),
  unpricedTokens: defineCounter(
    'dsh.model.unpriced_tokens',
    '{token}',
    'Tokens that have no price and are excluded from the cost.',
    [provider, model, servedModel, project, purpose],
  ),
  unpricedSearches: defineCounter(
    'dsh.model.unpriced_searches',
    '{search}',
    'Search queries whose fee is unknown and is excluded from the cost, including those of failed calls.',
    [provider, model, project, purpose],
  ),
}
