from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audiences.accounts import access
from audiences.jobs.again import start_again_url
from audiences.jobs.kinds import KINDS, QUEUES
from audiences.models import Job, Worker
from audiences.pages import Request, page_of


def list_jobs(request: Request) -> HttpResponse:
    jobs = access.jobs(request.user).select_related("account").defer("log", "traceback")
    if (status := request.GET.get("status")) in Job.Status.values:
        jobs = jobs.filter(status=status)
    workers = list(Worker.alive())
    queues = {queue: [worker for worker in workers if worker.queue == queue] for queue in QUEUES}
    context = {"page": page_of(request, jobs), "queues": queues, "statuses": Job.Status.choices, "status": status}
    return render(request, "jobs/list.html", context)


def show_job(request: Request, pk: int) -> HttpResponse:
    job = get_object_or_404(access.jobs(request.user), pk=pk)
    if job.result_url and "follow" in request.GET:
        return redirect(job.result_url)
    if job.status == Job.Status.WAITING and "follow" in request.GET:
        return redirect("answer-load", job.pk)
    unattended = job.status == Job.Status.QUEUED and not Worker.alive().filter(queue=job.queue).exists()
    again = start_again_url(job) if job.status == Job.Status.FAILED else None
    return render(request, "jobs/job.html", {"job": job, "unattended": unattended, "again": again})


def follow(job: Job) -> HttpResponse:
    """Show the job's progress, then go on to what it made."""
    return redirect(f"{job.get_absolute_url()}?follow")


@require_POST
def cancel_job(request: Request, pk: int) -> HttpResponse:
    job = own_job(request, pk)
    job.cancel()
    return redirect(job)


@require_POST
def retry_job(request: Request, pk: int) -> HttpResponse:
    return follow(retry(request, pk))


def retry(request: Request, pk: int) -> Job:
    job = own_job(request, pk)
    access.require_subject(request.user, job)
    job.retry()
    return job


def own_job(request: Request, pk: int) -> Job:
    job = get_object_or_404(access.jobs(request.user), pk=pk)
    if job.universe:
        access.require(request.user, KINDS[job.kind].right, job.universe)
    else:
        access.require_may_add_universes(request.user)
    return job
