// Java, Kotlin, Scala and Clojure.

import type { ToolTable } from './tool.ts'

export const jvm: ToolTable = {
  'mvn|mvnw|mvnd': {
    tasks: 'all',
    knownTasks: {
      test: 'verify',
      build: 'package install test-compile',
      write: 'spotless:apply',
      other: 'dependency:build-classpath',
    },
    hasBuiltInTasks: true,
    effectOptions: { build: '-DskipTests -Dmaven.test.skip' },
    selects: '--projects|-pl= --file|-f= -P= -Dtest= -Dit.test= -Dgroups=',
    ignores: '-s= --settings= -T= -l= -rf=',
    inconclusive: '-fn --fail-never -Dmaven.test.failure.ignore',
    noop: '-v',
  },
  'gradle|gradlew': {
    tasks: 'all',
    knownTasks: {
      test: 'check connectedCheck',
      build: 'jar bootJar shadowJar war classes testClasses',
      other: 'buildEnvironment buildDependents',
    },
    hasBuiltInTasks: true,
    directory: '-p= --project-dir=',
    selects: '--tests= --exclude-task|-x=',
    ignores: '--console= --warning-mode= --configuration= --task= -I=',
    inconclusive: '-t --continuous',
    noop: '-m -v',
  },
  sbt: { tasks: 'all', knownTasks: { build: 'package assembly Test/compile' } },
  ant: { effect: 'build', tasks: 'all', knownTasks: { build: 'jar dist' }, selects: '-f=', noop: '-p -projecthelp' },
  'lein mill': { tasks: 'first', knownTasks: { build: 'jar uberjar' } },
  'javac kotlinc scalac': { effect: 'build', ignores: '-d= -cp= -classpath= --class-path=' },
  ktlint: { effect: 'lint', effectOptions: { write: '-F --format' } },
  'checkstyle detekt clj-kondo': 'lint',
}
