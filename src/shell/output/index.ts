// The analysis of a check's output. Most commands run no check, so it is a separate bundle that is loaded on demand.

export { attributeOutput } from './attribution.ts'
export { reviewPasses } from './pass-review.ts'
export { getToolRunners, RUNNERS, TASK_RUNNERS } from './runners/index.ts'
export { hasOnlySetupError, isProgramMissing } from './setup-errors.ts'
export { collectOutputEvidence } from './verdicts.ts'
