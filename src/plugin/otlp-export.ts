// Connects the tracer and the log subscriber to the OTLP pipeline.

import { getResourceAttributes } from '../config/labels.ts'
import { readRepositoryFacts } from '../config/repository.ts'
import { getDshVersion } from '../dsh/host-services.ts'
import type { DiagnosticsListener } from '../export/otlp/diagnostics.ts'
import { OtlpPipeline } from '../export/otlp/pipeline.ts'
import type { SessionSubscriber } from '../session/pipeline.ts'
import { createLogSubscriber } from '../signals/logs/subscriber.ts'
import type { Instruments } from '../signals/metrics/instruments.ts'
import { Tracer } from '../signals/traces/tracer.ts'
import { VERSION } from '../util/version.ts'
import type { Annotator } from './annotator.ts'
import type { PluginInstance } from './instance.ts'
import { warn } from './warn.ts'

/** Returns no pipeline if no endpoint is configured. */
export function startOtlpExport(
  { otlp, config, env, headless }: PluginInstance,
  instanceId: string,
  instruments: Instruments,
  annotator: Annotator,
): { push?: OtlpPipeline; tracer?: Tracer; subscribers: SessionSubscriber[] } {
  if (!otlp) return { subscribers: [] }
  const dshVersion = getDshVersion()
  const resource = { ...(dshVersion && { 'service.version': dshVersion }), ...getResourceAttributes(config) }
  const identity = { instanceId, version: VERSION, resource }
  const listener: DiagnosticsListener = {
    count: (metric, value, labels) => instruments.add(metric, value, labels),
    onLiveItemsLost: (signal) => signal !== 'metrics' && annotator.onItemsLost(signal),
    warn,
  }
  const push = new OtlpPipeline(otlp, identity, listener, headless)
  const { spans, logs, isSampled } = push
  if (!spans && !logs) return { push, subscribers: [] }
  push.onSpansAccepted = (acceptedSpans) => instruments.exemplars.publish(acceptedSpans)
  // Only headless runs inherit `TRACEPARENT`: a long-running dsh must not attach every turn to the trace that started
  // it.
  const parent = headless ? { traceparent: env.TRACEPARENT, tracestate: env.TRACESTATE } : {}
  const { capture } = config
  const tracer = new Tracer({
    sink: spans,
    capture,
    getEnvironmentFacts: ({ info }) => ({
      dshVersion,
      ...(capture.vcs && readRepositoryFacts(annotator.getDirectory(info))),
    }),
    warn,
    ...parent,
  })
  const logSubscribers = logs ? [createLogSubscriber(tracer, { sink: logs, isSampled })] : []
  return { push, tracer, subscribers: [tracer.subscriber, ...logSubscribers] }
}
