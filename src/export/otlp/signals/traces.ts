// The traces signal.
import { SpanKind, SpanStatusCode, TraceFlags } from '@opentelemetry/api'
import { millisToHrTime, TraceState } from '@opentelemetry/core'
import { JsonTraceSerializer, ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer'
import type { ReadableSpan } from '@opentelemetry/sdk-trace'
import { push } from '../../../signals/metrics/catalog/push.ts'
import type { FinishedSpan } from '../../../signals/traces/sink.ts'
import { asRecord, isRecord } from '../../../util/type-guards.ts'
import { estimateValueSize } from '../batch-queue.ts'
import { areAllOfType } from '../outbox/format.ts'
import { type ResourceInfo, toSdkResourceAndScope } from '../resource.ts'
import { createBatchSignal } from './batch-signal.ts'
import { createSerializer } from './serializer.ts'

export const TRACES_SIGNAL = createBatchSignal<FinishedSpan>({
  itemName: 'span',
  droppedCounter: push.droppedSpans,
  estimateSize: estimateSpanSize,
  storedField: 'spans',
  isItem: isSpan,
  identifyItem: ({ spanId, attributes }) => ({ itemId: spanId, sessionId: attributes['gen_ai.conversation.id'] }),
  serializer: createSerializer({
    service: 'trace.v1.TraceService',
    rejectedField: 'rejectedSpans',
    toRequest: toReadableSpans,
    protobuf: ProtobufTraceSerializer,
    json: JsonTraceSerializer,
  }),
})

function estimateSpanSize(span: FinishedSpan): number {
  let size = 100 + estimateValueSize(span.attributes) + (span.error?.length ?? 0)
  if (span.events) for (const event of span.events) size += 40 + estimateValueSize(event.attributes)
  return size
}

function isSpan(span: unknown): boolean {
  const { traceId, spanId, name, start, end, attributes } = asRecord(span)
  return areAllOfType('string', traceId, spanId, name) && areAllOfType('number', start, end) && isRecord(attributes)
}

const traceFlags = TraceFlags.SAMPLED

/** Converts plain spans to the input of the SDK's serializers. They already have ids, so no tracer is needed. */
function toReadableSpans(resourceInfo: ResourceInfo, spans: readonly FinishedSpan[]): ReadableSpan[] {
  const { resource, scope } = toSdkResourceAndScope(resourceInfo)
  return spans.map((span) => {
    const { traceId, spanId, parentSpanId, error } = span
    const traceState = span.traceState ? new TraceState(span.traceState) : undefined
    return {
      name: span.name,
      kind: span.kind === 'client' ? SpanKind.CLIENT : SpanKind.INTERNAL,
      spanContext: () => ({ traceId, spanId, traceFlags, traceState }),
      parentSpanContext: parentSpanId
        ? { traceId, spanId: parentSpanId, traceFlags, isRemote: span.parentIsRemote }
        : undefined,
      startTime: millisToHrTime(span.start),
      endTime: millisToHrTime(span.end),
      duration: millisToHrTime(span.end - span.start),
      status: error === undefined ? { code: SpanStatusCode.UNSET } : { code: SpanStatusCode.ERROR, message: error },
      attributes: span.attributes,
      events: span.events?.map((event) => ({ ...event, time: millisToHrTime(event.time) })) ?? [],
      links: span.links?.map((link) => ({ context: { ...link, traceFlags } })) ?? [],
      ended: true,
      resource,
      instrumentationScope: scope,
      droppedAttributesCount: 0,
      droppedEventsCount: 0,
      droppedLinksCount: 0,
    }
  })
}
