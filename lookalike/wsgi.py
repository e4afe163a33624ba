import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lookalike.settings")
application = get_wsgi_application()

import lookalike.celery  # noqa: E402, F401 - pages nudge the workers through this app
