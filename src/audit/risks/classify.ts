// Classifies a few kinds of risky command. It only inspects commands that have already run, and blocks nothing.

import type { SimpleCommand } from '../../shell/index.ts'
import { listDeletedPaths } from './deletes.ts'
import { isDownloadExecution } from './downloads.ts'
import { classifyGitRisk, type GitRiskKind } from './git.ts'
import { isSecretRead } from './secrets.ts'

export type RiskKind = GitRiskKind | 'recursive_delete' | 'download_to_shell' | 'secret_read'

export function classifyRisk(
  commands: readonly SimpleCommand[],
  index: number,
  workspace: string,
): RiskKind | undefined {
  const command = commands[index]
  if (!command) return undefined
  if (listDeletedPaths(command, workspace).length > 0) return 'recursive_delete'
  if (isDownloadExecution(command, commands[index - 1])) return 'download_to_shell'
  return isSecretRead(command, commands[index + 1], workspace) ? 'secret_read' : classifyGitRisk(command)
}
