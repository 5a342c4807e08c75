"""Evaluation, video, statistics and reports. They see only a policy and a task."""
