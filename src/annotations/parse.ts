// Validates the lines of an annotation file.

import type { TokenUsage, UnloggedRequest } from '../dsh/events.ts'
import { MODEL_ERROR_TYPES } from '../dsh/failures.ts'
import { asArray, asNonEmptyString, asNonNegativeInteger, asRecord } from '../util/type-guards.ts'
import type { AnnotationRecord, LiveExport, RecordedUsage } from './records.ts'

/** Returns undefined for a torn, blank or invalid `line`, and for a record of an unknown type. */
export function parseAnnotationLine(line: string): AnnotationRecord | undefined {
  const record = asRecord(tryParseJson(line))
  const { type } = record
  const time = asNonNegativeInteger(record.time)
  if (time === undefined) return undefined
  switch (type) {
    case 'period':
      return {
        type,
        time,
        dshVersion: asNonEmptyString(record.dshVersion),
        repository: asNonEmptyString(record.repository),
        branch: asNonEmptyString(record.branch),
        observesRequests: record.observesRequests === true,
        exports: asArray(record.exports).flatMap((raw) => parseLiveExport(raw) ?? []),
        pid: asNonNegativeInteger(record.pid) || undefined,
      }
    case 'checkpoint': {
      const start = asNonNegativeInteger(record.start)
      return start === undefined ? undefined : { type, time, start, isClosed: record.isClosed === true }
    }
    case 'export': {
      const [start, liveExport] = [asNonNegativeInteger(record.start), parseLiveExport(record)]
      return liveExport && start !== undefined
        ? { type, time, start, ...liveExport, isLost: record.isLost === true }
        : undefined
    }
    case 'lost': {
      const liveExport = parseLiveExport(record)
      const itemIds = asArray(record.itemIds).flatMap((id) => asNonEmptyString(id) ?? [])
      return liveExport && { type, time, ...liveExport, itemIds }
    }
    case 'route': {
      const provider = asNonEmptyString(record.provider)
      const hasCustomEndpoint = typeof record.hasCustomEndpoint === 'boolean' ? record.hasCustomEndpoint : undefined
      const cacheRetention = (['none', 'short', 'long'] as const).find((value) => value === record.cacheRetention)
      const searchProvider = asNonEmptyString(record.searchProvider)
      const isSubscription = record.isSubscription === true || undefined
      return provider
        ? { type, time, provider, hasCustomEndpoint, isSubscription, cacheRetention, searchProvider }
        : undefined
    }
    case 'request': {
      const request = parseRequest(record.request)
      return request && { type, time, request }
    }
    case 'usage': {
      const [id, sessionId, rootId, project] = ['id', 'sessionId', 'rootId', 'project'].map((key) =>
        asNonEmptyString(record[key]),
      )
      const items = asArray(record.items).flatMap((raw) => parseRecordedUsage(raw) ?? [])
      return id && sessionId
        ? { type, time, id, sessionId, createdAt: asNonNegativeInteger(record.createdAt), rootId, project, items }
        : undefined
    }
    default:
      return undefined
  }
}

function tryParseJson(line: string): unknown {
  const text = line.trim()
  try {
    return text && JSON.parse(text)
  } catch {
    return undefined
  }
}

function parseLiveExport(raw: unknown): LiveExport | undefined {
  const { signal, destination } = asRecord(raw)
  return typeof signal === 'string' && typeof destination === 'string' ? { signal, destination } : undefined
}

function parseRequest(raw: unknown): UnloggedRequest | undefined {
  const request = asRecord(raw)
  const route = asRecord(request.route)
  const [purpose, id] = [asNonEmptyString(request.purpose), asNonEmptyString(request.id)]
  const [start, end] = [asNonNegativeInteger(request.start), asNonNegativeInteger(request.end)]
  if (!purpose || !id || start === undefined || end === undefined || end < start) return undefined
  return {
    purpose,
    id,
    turn: asNonNegativeInteger(request.turn),
    start,
    end,
    firstOutputAt: asNonNegativeInteger(request.firstOutputAt),
    route: {
      provider: asNonEmptyString(route.provider),
      model: asNonEmptyString(route.model),
      maxTokens: asNonNegativeInteger(route.maxTokens),
      reasoningEffort: asNonEmptyString(route.reasoningEffort),
    },
    servedModel: asNonEmptyString(request.servedModel),
    usage: parseStoredUsage(request.usage),
    finishReason: asNonEmptyString(request.finishReason),
    errorType:
      request.errorType === undefined
        ? undefined
        : (MODEL_ERROR_TYPES.find((type) => type === request.errorType) ?? '_OTHER'),
    status: asNonNegativeInteger(request.status),
    requestId: asNonEmptyString(request.requestId),
  }
}

function parseRecordedUsage(raw: unknown): RecordedUsage | undefined {
  const item = asRecord(raw)
  const [route, search, cacheMiss] = [asRecord(item.route), asRecord(item.search), asRecord(item.cacheMiss)]
  const [cause, tokens] = [asNonEmptyString(cacheMiss.cause), asNonNegativeInteger(cacheMiss.tokens)]
  const end = asNonNegativeInteger(item.end)
  const [provider, requestCount] = [asNonEmptyString(search.provider), asNonNegativeInteger(search.requestCount)]
  if (end === undefined) return undefined
  return {
    end,
    purpose: asNonEmptyString(item.purpose),
    route: { provider: asNonEmptyString(route.provider), model: asNonEmptyString(route.model) },
    servedModel: asNonEmptyString(item.servedModel),
    skill: asNonEmptyString(item.skill),
    usage: parseStoredUsage(item.usage),
    cacheMiss: cause && tokens ? { cause, tokens } : undefined,
    search: provider && requestCount ? { provider, requestCount, isFailed: search.isFailed === true } : undefined,
  }
}

function parseStoredUsage(raw: unknown): TokenUsage | undefined {
  const [input, output, cacheRead, cacheWrite, reasoning] = [
    'input',
    'output',
    'cacheRead',
    'cacheWrite',
    'reasoning',
  ].map((key) => asNonNegativeInteger(asRecord(raw)[key]))
  return input === undefined || output === undefined ? undefined : { input, output, cacheRead, cacheWrite, reasoning }
}
