import type { Command } from '../../policy/command.ts';
import type { CommandResult } from '../../report/command-reply.ts';
import { readSnapshot } from '../status/refresh.ts';
import { authorise, chooseEnvironment, needsProject, Refused, type Request, WRITERS } from './request.ts';

export async function help(request: Request): Promise<CommandResult> {
  await authorise(request, WRITERS, 'read');
  return { type: 'help', environments: request.repo.authority.environments.map(({ name }) => name) };
}

export async function history(
  request: Request,
  command: Extract<Command, { environment: string | null }>,
): Promise<CommandResult> {
  const environment = chooseEnvironment(request, command.environment);
  await authorise(request, environment.commands, 'read');
  needsProject(request);
  const targets = await readSnapshot(request.bot, request.repo, { environment: environment.name });
  return { type: 'history', environment: environment.name, targets };
}

export async function plan(request: Request): Promise<CommandResult> {
  const { bot, repo, actor, pull } = request;
  if (pull?.author.id !== actor.id) await authorise(request, WRITERS, 'read');
  if (pull?.state !== 'open') throw new Refused('Only an open pull request has a plan to make.');
  await bot.store.jobs.add(
    { type: 'review', repo: repo.ref, number: pull.number, afresh: true },
    bot.delivery,
  );
  return { type: 'replanning' };
}
