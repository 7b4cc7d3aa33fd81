// The config's `audit` key: every threshold of every rule, and its default.

import Schema from '@deepseek-ai/schemastery'
import type { CustomCheck } from '../shell/index.ts'
import type { InferSettings } from '../util/settings.ts'

const createCountSchema = (defaultValue: number, description: string) =>
  Schema.natural().min(1).default(defaultValue).description(description)

export const THRESHOLDS = {
  consecutiveFailuresWarning: createCountSchema(3, 'Number of consecutive failed tool calls that raises a warning.'),
  failureRateWarning: Schema.number()
    .min(0)
    .max(1)
    .default(0.15)
    .description('Ratio of failed tool calls that raises an info.'),
  failureRateMinSamples: createCountSchema(3, 'Minimum number of resolved calls before the failure rate is evaluated.'),
  duplicateToolCallMin: createCountSchema(3, 'Number of identical calls that raises a warning.').min(2),
  duplicateToolCallGap: createCountSchema(
    5,
    'Number of new calls between two identical calls that resets the duplicate count.',
  ),
  repeatedFileReadMin: createCountSchema(
    4,
    'Number of reads of one file range that raises an info; twice as many raise a warning.',
  ).min(2),
  noProgressCalls: createCountSchema(
    50,
    'Number of consecutive near-identical calls with no new information that raises a warning.',
  ),
  noProgressUndos: createCountSchema(4, 'Number of undos or redos of one file change that raises a warning.'),
  costlyTurnTokens: createCountSchema(
    50_000_000,
    'Token count of one turn and its subagents, including cached tokens, that raises a warning.',
  ),
  costlyTurnCost: Schema.number()
    .min(0.01)
    .description('Cost of one turn and its subagents, in any one currency, that raises a warning. Disabled if unset.'),
  cacheMissTokensInfo: createCountSchema(
    20_000,
    'Number of prompt cache miss tokens for one cause that raises an info.',
  ),
  cacheMissTokensWarning: createCountSchema(
    1_000_000,
    'Number of prompt cache miss tokens for one cause that raises a warning.',
  ),
  toolCallsInfo: createCountSchema(15, 'Number of calls of one tool that raises an info.'),
  toolCallsWarning: Schema.natural()
    .min(1)
    .description('Number of calls of one tool that raises a warning. Disabled if unset.'),
  consecutiveVerificationFailuresWarning: createCountSchema(
    2,
    'Number of consecutive failures of one check that raises a warning.',
  ),
}

export interface AuditSettings extends InferSettings<typeof THRESHOLDS> {
  /** By tool, the arguments that may contain the path. */
  fileReaderTools: Record<string, string[]>
  shellTools: string[]
  checks: CustomCheck[]
  tool: boolean
}

const DEFAULT_PATH_ARGUMENTS = ['file_path', 'path']

export const auditSchema: Schema<Partial<AuditSettings>, AuditSettings> = Schema.object({
  ...THRESHOLDS,
  fileReaderTools: Schema.dict(Schema.array(Schema.string()))
    .default({ read: DEFAULT_PATH_ARGUMENTS, read_file: DEFAULT_PATH_ARGUMENTS, Read: DEFAULT_PATH_ARGUMENTS })
    .description('The tools that read a file, each with the arguments that may contain its path.'),
  shellTools: Schema.array(Schema.string())
    .default(['bash', 'pwsh', 'shell'])
    .description('The tools whose `command` argument is a command line.'),
  checks: Schema.array(
    Schema.object({
      command: Schema.string().pattern(/\S/).required().description('The leading words of the command.'),
      kind: Schema.union(['test', 'lint', 'typecheck', 'build']).default('test').description('What it verifies.'),
    }),
  ).description('Custom commands that count as verification.'),
  tool: Schema.boolean().default(false).description('Whether to offer the model the session_audit tool.'),
})
