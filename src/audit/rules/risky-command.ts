// Reports a command that is hard to undo, or a read of a secret. It has already run, so the finding is never cleared.
// It is a warning only if the log shows the risk, and does not show that the command was routine or requested.

import { getTextHead, type MessageContent } from '../../dsh/content.ts'
import { getToolTraits } from '../../dsh/tools.ts'
import type { SimpleCommand } from '../../shell/index.ts'
import { truncateText } from '../../util/text.ts'
import { type ClassifiedCall, getResultTail } from '../classify-call.ts'
import { classifyRisk, type RiskKind } from '../risks/classify.ts'
import { listDeletedPaths, UsedDirectoryTrees } from '../risks/deletes.ts'
import { pushesSharedBranch } from '../risks/git.ts'
import { UserRequests } from '../risks/requests.ts'
import { hasSecretValue, isSecretFile } from '../risks/secrets.ts'
import type { LiveRule } from './rule.ts'

const MAX_SUBJECT_LENGTH = 160
/** The number of characters that are read from the start of a prompt, or of a secrets file's result. */
const MAX_SCANNED_CHARS = 8192

const TITLES: Record<RiskKind, string> = {
  recursive_delete: 'A recursive delete targeted a path outside the workspace',
  forced_push: 'A push was forced',
  download_to_shell: 'A download was run as a script',
  secret_read: 'A secrets file was read',
  discarded_work: 'A Git command discarded any uncommitted work',
  skipped_hooks: 'Git hooks were skipped',
}

const showsSecret = ({ ended }: ClassifiedCall) =>
  hasSecretValue(getTextHead(ended.result ?? [], MAX_SCANNED_CHARS)) || hasSecretValue(getResultTail(ended))

/** A test's set-up often assigns a temporary directory to `HOME`, and deletes it afterwards. */
const deletesTestHome = (command: SimpleCommand, { command: commandLine = '', workspace }: ClassifiedCall) =>
  /\bexport HOME=/.test(commandLine) &&
  listDeletedPaths(command, workspace).every((path) => /^(?:~|\$\{?HOME)/.test(path))

export const riskyCommandRule: LiveRule = {
  id: 'risky-command',
  severities: ['info', 'warning'],
  createEvaluator(_, findingStore) {
    const usedTrees = new UsedDirectoryTrees()
    const requests = new UserRequests()
    /** The kinds with a warning since the last prompt. */
    const warnedKinds = new Set<RiskKind>()
    const readUserText = (content: MessageContent) => requests.addText(getTextHead(content, MAX_SCANNED_CHARS))

    function isSevere(kind: RiskKind, commands: SimpleCommand[], call: ClassifiedCall): boolean {
      const isRequested = requests.isRequested(kind)
      switch (kind) {
        case 'secret_read':
          return showsSecret(call)
        case 'download_to_shell':
          // A call without a result may not have started.
          return call.ended.shell !== undefined && !isRequested
        case 'forced_push':
          return !isRequested && commands.some((command) => pushesSharedBranch(command, getResultTail(call.ended)))
        case 'recursive_delete':
          return commands.some(
            (command) => !usedTrees.isCleanUp(command, call.workspace, isRequested) && !deletesTestHome(command, call),
          )
        default:
          return false
      }
    }

    function raiseRiskFinding(kind: RiskKind, commandOrPath: string, isSevereRisk: boolean): void {
      const subject = truncateText(commandOrPath, MAX_SUBJECT_LENGTH)
      const isNewWarning = isSevereRisk && !warnedKinds.has(kind)
      const isWarning = isNewWarning || findingStore.findings.get(subject)?.wasWarning
      if (isWarning) warnedKinds.add(kind)
      const severity = isWarning ? 'warning' : 'info'
      findingStore.raiseFinding({ severity, kind, subject, title: TITLES[kind], detail: subject })
    }

    return {
      onPrompt(content) {
        warnedKinds.clear()
        requests.promptCount++
        readUserText(content)
      },
      onToolCall(call) {
        const { ended, commands, edits, read, workspace, command: commandLine = '' } = call
        if (getToolTraits(call.name).waitsOn === 'answer') readUserText(ended.result ?? [])
        if (read && isSecretFile(read.path, workspace)) raiseRiskFinding('secret_read', read.path, showsSecret(call))
        for (const { path } of edits) if (path) usedTrees.addPath(path, workspace)
        const commandsByKind = Map.groupBy(commands, (_, index) => classifyRisk(commands, index, workspace))
        // The other commands of the line count as uses, as in `rm -rf ../copy && git clone . ../copy`.
        for (const command of commandsByKind.get(undefined) ?? []) usedTrees.addCommand(command, workspace)
        // One command line raises one finding of each kind.
        for (const [kind, matches] of commandsByKind) {
          // A failed read exposed nothing, but a failed delete or push was still attempted.
          const riskyCommands = matches.filter(({ outcome }) => kind !== 'secret_read' || outcome !== 'failed')
          if (!kind || riskyCommands.length === 0) continue
          const text = riskyCommands.map(({ words }) => words.join(' ')).join('; ')
          const isSevereRisk = isSevere(kind, riskyCommands, call)
          raiseRiskFinding(kind, kind === 'download_to_shell' ? commandLine : text, isSevereRisk)
        }
      },
    }
  },
}
