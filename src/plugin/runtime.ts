// Queues dsh's events, loads the telemetry and the routes on demand, and stops them with the plugin instance.

import { createRequire } from 'node:module'
import { listSkills } from '../dsh/agent-services.ts'
import { type FeedEntry, openEventFeed, supersedesEntry } from '../dsh/event-feed.ts'
import type { RouteHandler } from '../http/routes.ts'
import { EventQueue } from '../live/event-queue.ts'
import { OfferedSkills } from '../live/offered-skills.ts'
import { Annotator } from './annotator.ts'
import type { PluginInstance } from './instance.ts'
import { warnAboutOverriddenConfig } from './overridden-config.ts'
import type { Telemetry } from './telemetry.ts'
import { createWarningHandler, warn } from './warn.ts'

/** Synchronous, so that the queue can be drained at any time, including from an exit handler. */
const loadTelemetryClass = (): typeof Telemetry => createRequire(import.meta.filename)('./telemetry.ts').Telemetry

/** No method throws or rejects: an unhandled rejection would terminate dsh. */
export class PluginRuntime {
  readonly #instance: PluginInstance
  readonly #queue = new EventQueue<FeedEntry>(
    (entry) => this.startTelemetry()?.sessions.onEntry(entry),
    supersedesEntry,
  )
  readonly #offeredSkills: OfferedSkills
  readonly #removeExitHook: () => void
  readonly #annotator: Annotator
  #telemetry: Telemetry | undefined
  #routes: Promise<RouteHandler | undefined> | undefined
  #closeMetricsServer: (() => void) | undefined
  #isListening = false
  #hasStartedTelemetry = false
  #stopped = false

  constructor(instance: PluginInstance) {
    this.#instance = instance
    this.#annotator = new Annotator(instance, (entry) => this.#enqueueEntry(entry))
    this.#offeredSkills = new OfferedSkills(
      (info) => listSkills(instance.ctx, info),
      () => this.startTelemetry()?.onSamplerFailure('skills'),
    )
    this.#removeExitHook = instance.processState.exitHooks.add(() => this.#saveAtExit())
  }

  /** Attaches the listeners, which only annotate sessions unless `startListening` has been called. */
  attachListeners(): void {
    openEventFeed(this.#instance.ctx, {
      onEntry: (entry) => {
        if (!this.#stopped) this.#annotator.onEntry(entry)
        this.#enqueueEntry(entry)
      },
      onSkillsListed: (info) => {
        if (this.#isListening) this.#offeredSkills.refresh(info)
      },
    })
    this.#annotator.observeRequests()
  }

  flushAnnotations(): void {
    this.#annotator.flushSync()
  }

  /** Starts queueing events. The queue's first slice starts the telemetry, unless something else has started it. */
  startListening(): void {
    this.#isListening = true
  }

  /** Returns undefined if the telemetry could not be started. */
  startTelemetry(): Telemetry | undefined {
    if (this.#hasStartedTelemetry || this.#stopped) return this.#telemetry
    this.#hasStartedTelemetry = true
    try {
      this.startListening()
      this.#telemetry = new (loadTelemetryClass())(this.#instance, this.#queue, this.#offeredSkills, this.#annotator)
      warnAboutOverriddenConfig(this.#instance).catch(createWarningHandler('cannot check the patch files'))
    } catch (error) {
      createWarningHandler('cannot start')(error)
    }
    return this.#telemetry
  }

  /** Also opens the `listen` port, if there is one. */
  startRoutes(): Promise<RouteHandler | undefined> {
    this.#routes ??= this.#loadRoutes().catch((error) => void createWarningHandler('cannot serve metrics')(error))
    return this.#routes
  }

  /** Drains the queue and ends all open operations before it returns. The promise is that of the final export. */
  async stop(isConfigReload: boolean): Promise<void> {
    const { processState } = this.#instance
    const { exitController } = processState
    if (!isConfigReload) {
      exitController.abort()
      processState.exitController = new AbortController()
    }
    this.#annotator.close(isConfigReload)
    try {
      const telemetry = this.#close(isConfigReload)
      if (!telemetry) return
      if (!isConfigReload) telemetry.saveFinalMetrics()
      await telemetry.shutdownExport(exitController.signal)
    } catch (error) {
      createWarningHandler('cannot stop cleanly')(error)
    } finally {
      this.#removeExitHook()
    }
  }

  #saveAtExit(): void {
    try {
      this.#annotator.close(false)
      const hasOutbox = this.#instance.otlp?.outboxHome !== undefined
      const telemetry = hasOutbox || this.#routes ? this.#close(false) : undefined
      if (hasOutbox) telemetry?.saveAtExit()
      else for (const signal of ['traces', 'logs'] as const) this.#annotator.onItemsLost(signal)
      telemetry?.saveFinalMetrics()
    } catch (error) {
      createWarningHandler('cannot save the unsent data')(error)
    }
  }

  /** Stops recording, unless it has been stopped. Returns the telemetry, if there is any. */
  #close(isConfigReload: boolean): Telemetry | undefined {
    if (this.#stopped) return this.#telemetry
    const telemetry = this.#isListening ? this.startTelemetry() : undefined
    this.#stopped = true
    this.#closeMetricsServer?.()
    telemetry?.close(isConfigReload)
    if (this.#routes) telemetry?.retainFinalMetrics()
    return telemetry
  }

  #enqueueEntry(entry: FeedEntry): void {
    if (this.#isListening && !this.#stopped) this.#queue.push(entry)
  }

  async #loadRoutes(): Promise<RouteHandler | undefined> {
    const { ctx, config, processState } = this.#instance
    const telemetry = this.startTelemetry()
    const { createRoutes, startMetricsServer } = await import('../http/routes.ts')
    if (!telemetry || this.#stopped) return undefined
    telemetry.ensureHealthMonitor()
    const handleRoute = createRoutes(ctx, config, telemetry, processState.stoppedInstances)
    this.#closeMetricsServer =
      config.listen &&
      startMetricsServer(config.listen, (request, response) => handleRoute('metrics', request, response), warn)
    return handleRoute
  }
}
