// The logs signal.
import { TraceFlags } from '@opentelemetry/api'
import { millisToHrTime } from '@opentelemetry/core'
import { JsonLogsSerializer, ProtobufLogsSerializer } from '@opentelemetry/otlp-transformer'
import type { EventRecord, LogSeverity } from '../../../signals/logs/sink.ts'
import { push } from '../../../signals/metrics/catalog/push.ts'
import { asRecord, isRecord } from '../../../util/type-guards.ts'
import { estimateValueSize } from '../batch-queue.ts'
import { areAllOfType } from '../outbox/format.ts'
import { type ResourceInfo, toSdkResourceAndScope } from '../resource.ts'
import { createBatchSignal } from './batch-signal.ts'
import { createSerializer } from './serializer.ts'

type ReadableLogRecords = Parameters<typeof JsonLogsSerializer.serializeRequest>[0]

const SEVERITY_NUMBERS: Record<LogSeverity, number> = { DEBUG: 5, INFO: 9, WARN: 13 }

export const LOGS_SIGNAL = createBatchSignal<EventRecord>({
  itemName: 'log record',
  droppedCounter: push.droppedLogRecords,
  estimateSize: ({ body, attributes }) => 250 + body.length + estimateValueSize(attributes),
  storedField: 'records',
  isItem: isEventRecord,
  identifyItem: ({ id, attributes }) => ({ itemId: id, sessionId: attributes['gen_ai.conversation.id'] }),
  serializer: createSerializer({
    service: 'logs.v1.LogsService',
    rejectedField: 'rejectedLogRecords',
    toRequest: toReadableLogRecords,
    protobuf: ProtobufLogsSerializer,
    json: JsonLogsSerializer,
  }),
})

function isEventRecord(record: unknown): boolean {
  const { id, name, severity, body, traceId, spanId, time, attributes } = asRecord(record)
  return (
    areAllOfType('string', id, name, severity, body, traceId, spanId) &&
    typeof time === 'number' &&
    isRecord(attributes)
  )
}

function toReadableLogRecords(resourceInfo: ResourceInfo, records: readonly EventRecord[]): ReadableLogRecords {
  const { resource, scope } = toSdkResourceAndScope(resourceInfo)
  return records.map(({ id, name, time, severity, body, attributes, traceId, spanId, isSampled }) => ({
    eventName: name,
    hrTime: millisToHrTime(time),
    hrTimeObserved: millisToHrTime(time),
    severityText: severity,
    severityNumber: SEVERITY_NUMBERS[severity],
    body,
    // `event.name` is for the stores that ignore the `eventName` field.
    attributes: { 'event.name': name, 'log.record.uid': id, ...attributes },
    spanContext: { traceId, spanId, traceFlags: isSampled ? TraceFlags.SAMPLED : TraceFlags.NONE },
    resource,
    instrumentationScope: scope,
    droppedAttributesCount: 0,
  }))
}
